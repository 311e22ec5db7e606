/* Loads a shared object that was written for `perf script --dlfilter`. One thread uses it. */
#pragma once

#include "decoder/base/failure.h"
#include "output/lines/text_cache.h"
#include "synth/sink/sample.h"

struct dlfilter;
struct recording;

/* All of it is the caller's, and outlives the filter. */
struct dlfilter_setup {
    const char *path;
    char **arguments;
    size_t argument_count;
    const struct recording *recording;
    bool show_kernel_path;
};

/*
 * Loads and starts the filter. Until it is closed, what is printed to `stdout` is held back, so
 * that it can take its place among the lines.
 */
struct dlfilter *dlfilter_open(const struct dlfilter_setup *setup, struct failure *failure);
/* Stops and frees the filter. Returns the last that it printed, which the caller frees. */
struct text dlfilter_close(struct dlfilter *filter);
