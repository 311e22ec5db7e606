/*
 * Counts the core's cycles while tracing is on, for IPC and for profiles. With CYC packets, the
 * count is their sum. Without them it is estimated at each MTC, from the time that has passed and
 * the CBR.
 */
#pragma once

#include "decoder/flow/decoder.h"

/* One running total, and earlier values of it. */
struct cycle_count {
    uint64_t total;
    uint64_t applied;    /* at the time that is applied to steps */
    uint64_t last_exact; /* at the last instruction that it was exact for */
    uint64_t reported;   /* the sum over the steps so far */
    /* For the estimate: the total and the time when tracing last began or the CBR last changed. */
    uint64_t base, base_time;
    bool from_cyc;       /* a CYC has come */
    bool exact_for_next; /* the total is exact for the next branch, if that is taken */
    bool deferred;       /* the counts are indexes in a journal; see cycles_defer() */
};

/* One call of cycles_restart_estimate() or cycles_estimate(), to be carried out later. */
struct journal_entry {
    uint64_t time;
    uint32_t cbr;
    bool restarts;
};

struct cycle_journal {
    VECTOR(struct journal_entry) entries;
    VECTOR(uint32_t) steps_with_cycles; /* by index */
};

/*
 * perf adds the total so far to each estimate before it rounds, so an estimate depends on the whole
 * past, which a thread that decodes ahead does not know. After this call, estimates are written to
 * a journal instead, and each count holds an index in that journal, not a number of cycles.
 */
void cycles_defer(struct cycle_count *count);
/*
 * Notes which steps have cycles. Called as the run ends, while its steps are in this core's cache.
 */
void cycles_close_journal(struct cycle_journal *journal, const struct step *steps, size_t count);
/* Replays the journal from the true count at `entry`, and corrects the steps and `exit`. */
void cycles_resolve(const struct cycle_count *entry, struct cycle_count *exit,
                    const struct cycle_journal *journal, const struct clock_settings *settings,
                    struct step *steps, enum cycle_counting counting);

/* For a CYC packet. */
static inline void cycles_add(struct cycle_count *count, uint64_t cycles, bool enabled)
{
    count->total += enabled ? cycles : 0;
    count->from_cyc = count->exact_for_next = true;
}

/* The estimate counts no cycles for the time before now. Does nothing once a CYC has come. */
void cycles_restart_estimate(struct cycle_count *count, struct cycle_journal *journal,
                             const struct clock *clock);
/* Brings the estimate up to now, if tracing is `enabled`. Does nothing once a CYC has come. */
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
