/* The names that a host looks for in a filter. */
#pragma once

#include "output/dlfilter/interface.h"

/* perf writes its whole table, whose end is reserved. */
extern union filter_table {
    struct filter_callbacks host;
    void *slots[128];
} perf_dlfilter_fns;

filter_start start;
filter_stop stop;
filter_event_function filter_event_early, filter_event;
