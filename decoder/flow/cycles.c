#include "decoder/flow/cycles.h"

/* The first places of a journal stand for the counts at its start. */
enum {
    PLACE_REPORTED,
    PLACE_PINNED,
    PLACE_SHOWN,
    PLACE_TOTAL,
    FIRST_NOTE,
};

static void follow_note(struct cycle_count *count, struct cycle_note note,
                        enum cycle_counting counting, const struct clock_settings *settings)
{
    if (note.restarts) {
        count->base = count->total;
        count->base_time = note.time;
    }
    if (note.time <= count->base_time)
        return;

    double cycles = (double)(note.time - count->base_time) * (note.cbr / settings->base_ratio);
    /* perf rounds after adding, so its result depends on how large the base is. */
    uint64_t total = counting == CYCLES_PER_PSB ? count->base + whole_part(cycles)
                                                : whole_part(cycles + (double)count->base);

    if (total > count->total)
        count->total = total;
}

static void take_note(struct cycle_count *count, struct cycle_journal *journal,
                      struct cycle_note note, enum cycle_counting counting,
                      const struct clock_settings *settings)
{
    if (!count->deferred) {
        follow_note(count, note, counting, settings);
        return;
    }
    count->total = FIRST_NOTE + journal->notes.count;
    VECTOR_PUSH(journal->notes, note);
}

void cycles_restart_estimate(struct cycle_count *count, struct cycle_journal *journal,
                             const struct clock *clock)
{
    if (!count->from_cyc)
        take_note(count, journal, (struct cycle_note){.time = clock->now, .restarts = true},
                  CYCLES_OFF, NULL);
}

void cycles_estimate(struct cycle_count *count, struct cycle_journal *journal,
                     enum cycle_counting counting, const struct clock *clock,
                     const struct clock_settings *settings, bool enabled)
{
    if (count->from_cyc)
        return;
    count->fresh = true;
    if (enabled)
        take_note(count, journal, (struct cycle_note){.time = clock->now, .cbr = clock->cbr},
                  counting, settings);
}

void cycles_defer(struct cycle_count *count)
{
    count->reported = PLACE_REPORTED;
    count->pinned = PLACE_PINNED;
    count->shown = PLACE_SHOWN;
    count->total = PLACE_TOTAL;
    count->deferred = true;
}

void cycles_close_journal(struct cycle_journal *journal, const struct step *steps, size_t count)
{
    journal->carriers.count = 0;
    for (size_t index = 0; index < count; index++)
        if (steps[index].cycles)
            VECTOR_PUSH(journal->carriers, (uint32_t)index);
}

void cycles_resolve(const struct cycle_count *entry, struct cycle_count *exit,
                    const struct cycle_journal *journal, const struct clock_settings *settings,
                    struct step *steps, enum cycle_counting counting)
{
    uint64_t *totals = allocate(FIRST_NOTE + journal->notes.count, sizeof(*totals));
    struct cycle_count count = *entry;
    uint64_t place = PLACE_REPORTED;

    totals[PLACE_REPORTED] = count.reported;
    totals[PLACE_PINNED] = count.pinned;
    totals[PLACE_SHOWN] = count.shown;
    totals[PLACE_TOTAL] = count.total;
    for (size_t index = 0; index < journal->notes.count; index++) {
        follow_note(&count, journal->notes.items[index], counting, settings);
        totals[FIRST_NOTE + index] = count.total;
    }
    VECTOR_EACH (index, journal->carriers) {
        uint64_t before = totals[place];

        place += steps[*index].cycles;
        steps[*index].cycles = totals[place] - before;
    }
    exit->reported = totals[exit->reported];
    exit->pinned = totals[exit->pinned];
    exit->shown = totals[exit->shown];
    exit->total = count.total;
    exit->base = count.base;
    exit->base_time = count.base_time;
    exit->deferred = false;
    free(totals);
}
