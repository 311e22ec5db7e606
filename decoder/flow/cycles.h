/* The count of cycles spent while tracing was enabled: from CYC packets, or else from time. */
#pragma once

#include "decoder/packet/clock.h"

enum cycle_counting {
    CYCLES_OFF,
    CYCLES_EXACT,       /* a step gets cycles only where a packet pins them to its instruction */
    CYCLES_APPROXIMATE, /* every step gets the cycles known by its time */
    /* Approximate, and estimates start afresh at each PSB, so that chunks can be joined. */
    CYCLES_PER_PSB,
};

struct cycle_count {
    uint64_t total;
    uint64_t shown;    /* the total as of the time that steps show */
    uint64_t pinned;   /* the total as of the last instruction that it was exact for */
    uint64_t reported; /* the sum over the steps so far */
    /* Without CYC: a moment from which the core has run traced at one frequency. */
    uint64_t base, base_time;
    bool from_cyc;
    bool fresh; /* the total is exact for the next branch, if that is taken */
};

static inline void cycles_add(struct cycle_count *count, uint64_t cycles, bool enabled)
{
    count->total += enabled ? cycles : 0;
    count->from_cyc = count->fresh = true;
}

static inline void cycles_restart_estimate(struct cycle_count *count, const struct clock *clock)
{
    if (count->from_cyc)
        return;
    count->base = count->total;
    count->base_time = clock->now;
}

static inline void cycles_estimate(struct cycle_count *count, enum cycle_counting counting,
                                   const struct clock *clock, const struct clock_settings *settings,
                                   bool enabled)
{
    if (count->from_cyc)
        return;
    count->fresh = true;
    if (!enabled || clock->now <= count->base_time)
        return;

    double cycles = (double)(clock->now - count->base_time) * (clock->cbr / settings->base_ratio);
    /* perf rounds after adding, so its result depends on how large the base is. */
    uint64_t total = counting == CYCLES_PER_PSB ? count->base + whole_part(cycles)
                                                : whole_part(cycles + (double)count->base);

    if (total > count->total)
        count->total = total;
}

/* Returns the cycles that the next step carries. */
static inline uint64_t cycles_report(struct cycle_count *count, enum cycle_counting counting)
{
    uint64_t before = count->reported;

    count->reported = counting == CYCLES_EXACT ? count->pinned : count->shown;
    return count->reported - before;
}
