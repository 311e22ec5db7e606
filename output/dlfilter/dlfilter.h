/* Loads a shared object that was written for `perf script --dlfilter`. One thread uses it. */
#pragma once

#include "decoder/base/failure.h"
#include "output/dlfilter/callbacks.h"

#include <stdio.h>

struct dlfilter {
    void *library;
    void *data; /* the filter's own */
    filter_stop *stop;
    filter_event_function *filter_event_early, *filter_event;
    FILE *real_stdout;
    struct text printed;
    /* The context that `ctx.sample` was last filled for, or NULL if that sample had a detail. */
    const struct sample_context *context;
    struct filter_ctx ctx;
};

/*
 * Loads and starts the filter. Until it is closed, what is printed to `stdout` is held back, so
 * that it can take its place among the lines.
 */
struct dlfilter *dlfilter_open(const struct dlfilter_setup *setup, struct failure *failure);
/* Stops and frees the filter. Returns what it printed last, for the caller to free. */
struct text dlfilter_close(struct dlfilter *filter);
