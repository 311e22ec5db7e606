/* Runs a shared object that was written for `perf script --dlfilter`. One thread uses it. */
#pragma once

#include "decoder/base/failure.h"
#include "output/text_cache.h"
#include "synth/sample.h"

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

enum filter_answer {
    FILTER_KEEPS,
    FILTER_DROPS,
    FILTER_FAILS,
};

/*
 * Loads and starts the filter. Until it is closed, what is printed to `stdout` is held back, so
 * that it can take its place among the lines.
 */
struct dlfilter *dlfilter_open(const struct dlfilter_setup *setup, struct failure *failure);
/* Stops and frees the filter. Returns the last that it printed, which the caller frees. */
struct text dlfilter_close(struct dlfilter *filter);

void dlfilter_begin_batch(struct dlfilter *filter);
/* Comes first for every sample. `selected` says whether the options keep its thread and place. */
enum filter_answer dlfilter_ask_early(struct dlfilter *filter, const struct sample *sample,
                                      bool selected);
/* About the same sample, if nothing has dropped it meanwhile. */
enum filter_answer dlfilter_ask(struct dlfilter *filter);
/* What the filter has printed since the caller last emptied it; NULL if that is nothing. */
struct text *dlfilter_printed(struct dlfilter *filter);
