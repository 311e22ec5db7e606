/*
 * The filters that only `script` has: --graph-function, a dlfilter, and the --show-*-events options
 * for side-band records. They run in order, on the session's thread.
 */
#pragma once

#include "output/script/setup.h"
#include "synth/sink/sink.h"

struct dlfilter;
struct sample_filter;

/* The dlfilter may be NULL. It must see every sample, so with one the selection is applied here. */
struct sample_filter *sample_filter_new(const struct script_setup *setup, struct dlfilter *dlfilter,
                                        struct failure *failure);
void sample_filter_free(struct sample_filter *filter);

/*
 * What a dlfilter prints joins the batch as SAMPLE_LOG, so with one the batch needs room for twice
 * as many. If the dlfilter fails, the batch keeps what came before. Runs of steps, which need a
 * dlfilter, become samples.
 */
bool sample_filter_apply(struct sample_filter *filter, struct batch *batch,
                         struct failure *failure);
