/* What a filter's callbacks work on. */
#pragma once

#include "output/dlfilter/dlfilter.h"
#include "output/dlfilter/interface.h"

struct filter_host {
    struct dlfilter_setup setup;
    struct text_cache locations;
    struct text_scope scope;

    const struct sample *sample; /* NULL while the filter starts or stops */
    bool selected;
    struct filter_sample shown;
    /* What the callbacks lend to the filter. A size of 0 means not resolved yet. */
    struct filter_location ip, addr;
    struct instruction_bytes instruction;
};

extern const struct filter_callbacks host_callbacks;
