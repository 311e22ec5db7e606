/*
 * Calls a dlfilter's filter_event_early() and filter_event(). One thread does this for every
 * branch, so most of it is inline.
 */
#pragma once

#include "output/dlfilter/dlfilter.h"

#include <stdio_ext.h>

enum filter_result {
    FILTER_KEEPS,
    FILTER_DROPS,
    FILTER_FAILS,
};

void dlfilter_begin_batch(struct dlfilter *filter);
/* Sets the members of `ctx.sample` that stay the same from one branch to the next. */
void dlfilter_set_common_fields(struct dlfilter *filter, const struct sample *sample);

static inline enum filter_result call_filter(struct dlfilter *filter,
                                             filter_event_function *function)
{
    int result = function ? function(filter->data, &filter->ctx.sample, &filter->ctx) : 0;

    return result < 0 ? FILTER_FAILS : result ? FILTER_DROPS : FILTER_KEEPS;
}

/* Comes first for every sample. The steps of a run need it only once. */
static inline void dlfilter_begin_sample(struct dlfilter *filter, const struct sample *sample)
{
    if (sample->context != filter->context || sample->event != filter->ctx.event || sample->detail)
        dlfilter_set_common_fields(filter, sample);
}

/* `selected` says whether --pid, --dsos and the like keep the sample. */
ALWAYS_INLINE enum filter_result dlfilter_event_early(struct dlfilter *filter,
                                                      const struct sample *sample, bool selected)
{
    struct filter_sample *copy = &filter->ctx.sample;

    filter->ctx.unselected = !selected;
    copy->ip = sample->ip;
    copy->addr = sample->addr;
    copy->time = sample->time;
    copy->period = sample->period;
    copy->flags = sample->flags;
    copy->cpumode = sample->cpumode;
    copy->ipc_instructions = sample->ipc.instructions;
    copy->ipc_cycles = sample->ipc.cycles;
    filter->ctx.decoded = sample->instruction;
    return call_filter(filter, filter->filter_event_early);
}

/* Comes next for the same sample, unless something has dropped it. */
static inline enum filter_result dlfilter_event(struct dlfilter *filter)
{
    return call_filter(filter, filter->filter_event);
}

/* What the filter has printed since the caller last emptied it; NULL if that is nothing. */
static inline struct text *dlfilter_printed(struct dlfilter *filter)
{
    if (__fpending(stdout))
        fflush(stdout);
    return filter->printed.size ? &filter->printed : NULL;
}

/* Most filters resolve both ends of a branch, and would wait for two cache misses in turn. */
static inline void dlfilter_prefetch(const struct dlfilter *filter, uint64_t ip, uint64_t addr)
{
    __builtin_prefetch(&filter->ctx.ips[recent_location_slot(ip)]);
    __builtin_prefetch(&filter->ctx.targets[recent_location_slot(addr)]);
}
