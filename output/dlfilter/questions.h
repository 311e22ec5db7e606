/* Putting samples to a filter. This runs for every branch on one thread, so it is inline. */
#pragma once

#include "output/dlfilter/host.h"
#include "synth/sink/sample.h"

#include <stdio.h>
#include <stdio_ext.h>

enum filter_answer {
    FILTER_KEEPS,
    FILTER_DROPS,
    FILTER_FAILS,
};

struct dlfilter {
    void *library;
    void *data; /* the filter's own */
    filter_stop *stop;
    filter_question *early_question, *question;
    FILE *real_stdout;
    struct text printed;
    /* What `host.shown` was last filled for; no context if a sample's detail went into it. */
    const struct sample_context *context;
    struct filter_host host;
};

void dlfilter_begin_batch(struct dlfilter *filter);
/* Shows all that stays the same from one plain branch or instruction to the next. */
void dlfilter_show_rare_parts(struct dlfilter *filter, const struct sample *sample);

static inline enum filter_answer put_question(struct dlfilter *filter, filter_question *question)
{
    int answer = question ? question(filter->data, &filter->host.shown, &filter->host) : 0;

    return answer < 0 ? FILTER_FAILS : answer ? FILTER_DROPS : FILTER_KEEPS;
}

static inline bool shares_rare_parts(const struct dlfilter *filter, const struct sample *sample)
{
    return sample->context == filter->context && sample->event == filter->host.event &&
           !sample->detail;
}

static inline enum filter_answer show_and_ask(struct dlfilter *filter, const struct sample *sample)
{
    struct filter_sample *shown = &filter->host.shown;

    shown->ip = sample->ip;
    shown->addr = sample->addr;
    shown->time = sample->time;
    shown->period = sample->period;
    shown->flags = sample->flags;
    shown->cpumode = sample->cpumode;
    shown->ipc_instructions = sample->ipc.instructions;
    shown->ipc_cycles = sample->ipc.cycles;
    filter->host.walked = sample->instruction;
    return put_question(filter, filter->early_question);
}

/* Comes first for every sample. `selected` says whether the options keep its thread and place. */
static inline enum filter_answer dlfilter_ask_early(struct dlfilter *filter,
                                                    const struct sample *sample, bool selected)
{
    if (!shares_rare_parts(filter, sample))
        dlfilter_show_rare_parts(filter, sample);
    filter->host.unselected = !selected;
    return show_and_ask(filter, sample);
}

/* About the same sample, if nothing has dropped it meanwhile. */
static inline enum filter_answer dlfilter_ask(struct dlfilter *filter)
{
    return put_question(filter, filter->question);
}

/* What the filter has printed since the caller last emptied it; NULL if that is nothing. */
static inline struct text *dlfilter_printed(struct dlfilter *filter)
{
    if (__fpending(stdout))
        fflush(stdout);
    return filter->printed.size ? &filter->printed : NULL;
}

/* A filter mostly asks about both ends of a branch, and would wait for each answer in turn. */
static inline void dlfilter_expect(const struct dlfilter *filter, const struct sample *next)
{
    __builtin_prefetch(&filter->host.ips[known_location_slot(next->ip)]);
    __builtin_prefetch(&filter->host.targets[known_location_slot(next->addr)]);
}
