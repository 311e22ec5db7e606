#include "decoder/flow/cycles.h"

/* The first indexes of a journal stand for the counts at its start. */
enum {
    INDEX_REPORTED,
    INDEX_PINNED,
    INDEX_SHOWN,
    INDEX_TOTAL,
    FIRST_ENTRY,
};

static void apply_entry(struct cycle_count *count, struct journal_entry entry,
                        enum cycle_counting counting, const struct clock_settings *settings)
{
    if (entry.restarts) {
        count->base = count->total;
        count->base_time = entry.time;
    }
    if (entry.time <= count->base_time)
        return;

    double cycles = (double)(entry.time - count->base_time) * (entry.cbr / settings->base_ratio);
    /* perf rounds after adding, so its result depends on how large the base is. */
    uint64_t total = counting == CYCLES_PER_PSB ? count->base + whole_part(cycles)
                                                : whole_part(cycles + (double)count->base);

    if (total > count->total)
        count->total = total;
}

static void add_entry(struct cycle_count *count, struct cycle_journal *journal,
                      struct journal_entry entry, enum cycle_counting counting,
                      const struct clock_settings *settings)
{
    if (!count->deferred) {
        apply_entry(count, entry, counting, settings);
        return;
    }
    count->total = FIRST_ENTRY + journal->entries.count;
    VECTOR_PUSH(journal->entries, entry);
}

void cycles_restart_estimate(struct cycle_count *count, struct cycle_journal *journal,
                             const struct clock *clock)
{
    if (!count->from_cyc)
        add_entry(count, journal, (struct journal_entry){.time = clock->now, .restarts = true},
                  CYCLES_OFF, NULL);
}

void cycles_estimate(struct cycle_count *count, struct cycle_journal *journal,
                     enum cycle_counting counting, const struct clock *clock,
                     const struct clock_settings *settings, bool enabled)
{
    if (count->from_cyc)
        return;
    count->exact_for_next = true;
    if (enabled)
        add_entry(count, journal, (struct journal_entry){.time = clock->now, .cbr = clock->cbr},
                  counting, settings);
}

void cycles_defer(struct cycle_count *count)
{
    count->reported = INDEX_REPORTED;
    count->last_exact = INDEX_PINNED;
    count->applied = INDEX_SHOWN;
    count->total = INDEX_TOTAL;
    count->deferred = true;
}

void cycles_close_journal(struct cycle_journal *journal, const struct step *steps, size_t count)
{
    journal->steps_with_cycles.count = 0;
    for (size_t index = 0; index < count; index++)
        if (steps[index].cycles)
            VECTOR_PUSH(journal->steps_with_cycles, (uint32_t)index);
}

void cycles_resolve(const struct cycle_count *entry, struct cycle_count *exit,
                    const struct cycle_journal *journal, const struct clock_settings *settings,
                    struct step *steps, enum cycle_counting counting)
{
    uint64_t *totals = allocate(FIRST_ENTRY + journal->entries.count, sizeof(*totals));
    struct cycle_count count = *entry;
    uint64_t reported = INDEX_REPORTED;

    totals[INDEX_REPORTED] = count.reported;
    totals[INDEX_PINNED] = count.last_exact;
    totals[INDEX_SHOWN] = count.applied;
    totals[INDEX_TOTAL] = count.total;
    for (size_t index = 0; index < journal->entries.count; index++) {
        apply_entry(&count, journal->entries.items[index], counting, settings);
        totals[FIRST_ENTRY + index] = count.total;
    }
    VECTOR_EACH (index, journal->steps_with_cycles) {
        uint64_t before = totals[reported];

        reported += steps[*index].cycles;
        steps[*index].cycles = totals[reported] - before;
    }
    exit->reported = totals[exit->reported];
    exit->last_exact = totals[exit->last_exact];
    exit->applied = totals[exit->applied];
    exit->total = count.total;
    exit->base = count.base;
    exit->base_time = count.base_time;
    exit->deferred = false;
    free(totals);
}
