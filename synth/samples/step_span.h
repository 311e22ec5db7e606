/* Consecutive steps of one run of the decoder, on their way to the synthesizers. */
#pragma once

#include "decoder/flow/decoder.h"

struct step_span {
    const struct step *steps;
    size_t count;
    /* If all are known to be routine, without a look at any: what they were decoded with. */
    const struct flow_settings *routine;
    /* The steps stay as they are while this count is above zero. NULL if they cannot be kept. */
    unsigned *references;
};
