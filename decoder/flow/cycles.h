/* The count of cycles spent while tracing was enabled: from CYC packets, or else from time. */
#pragma once

#include "decoder/flow/flow.h"

struct cycle_count {
    uint64_t total;
    uint64_t applied;    /* the total as of the time that steps show */
    uint64_t last_exact; /* the total as of the last instruction that it was exact for */
    uint64_t reported;   /* the sum over the steps so far */
    /* Without CYC: a moment from which the core has run traced at one frequency. */
    uint64_t base, base_time;
    bool from_cyc;
    bool exact_for_next; /* the total is exact for the next branch, if that is taken */
    bool deferred;       /* the counts are places in a journal; see cycles_defer() */
};

/* What the estimate was told: to start afresh at a time, or to run up to one at a ratio. */
struct journal_entry {
    uint64_t time;
    uint32_t cbr;
    bool restarts;
};

struct cycle_journal {
    VECTOR(struct journal_entry) entries;
    VECTOR(uint32_t) steps_with_cycles; /* the indexes of the steps that have cycles */
};

/*
 * Without CYC, perf's rounding makes each estimate depend on the whole past, which a guess cannot
 * know. So a chunk only numbers the totals that it would have had, and keeps a journal from which
 * they follow once the count at its start is known.
 */
void cycles_defer(struct cycle_count *count);
/* At the end of the run, while its steps are still in this core's cache. */
void cycles_close_journal(struct cycle_journal *journal, const struct step *steps, size_t count);
/* Gives the steps and `exit` their true cycles. */
void cycles_resolve(const struct cycle_count *entry, struct cycle_count *exit,
                    const struct cycle_journal *journal, const struct clock_settings *settings,
                    struct step *steps, enum cycle_counting counting);

static inline void cycles_add(struct cycle_count *count, uint64_t cycles, bool enabled)
{
    count->total += enabled ? cycles : 0;
    count->from_cyc = count->exact_for_next = true;
}

void cycles_restart_estimate(struct cycle_count *count, struct cycle_journal *journal,
                             const struct clock *clock);
void cycles_estimate(struct cycle_count *count, struct cycle_journal *journal,
                     enum cycle_counting counting, const struct clock *clock,
                     const struct clock_settings *settings, bool enabled);

/* Returns the cycles that the next step carries. */
static inline uint64_t cycles_report(struct cycle_count *count, enum cycle_counting counting)
{
    uint64_t before = count->reported;

    count->reported = counting == CYCLES_EXACT ? count->last_exact : count->applied;
    return count->reported - before;
}
