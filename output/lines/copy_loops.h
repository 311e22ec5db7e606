/* The printer's inner loops, which make each line by copying a prefix and a cached suffix. */
#pragma once

#include "output/lines/template_worker.h"
#include "synth/sink/sink.h"

/* The part of a batch that is being printed, and where its text goes. */
struct batch_part {
    struct template_worker *worker;
    struct prefix *prefix;
    const struct sample *next, *end;
    const struct step_run *run; /* if not NULL, its steps are printed instead of the samples */
    struct carried_state *state;
    struct text *text;
};

/* Prints the whole run, or else samples from `next` on, for as long as they share the prefix. */
void copy_lines(struct batch_part *part);
