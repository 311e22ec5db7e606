/* --time: where each queue stands among the ranges, and skipping the trace between them. */
#include "synth/order/sequencer.h"

void convert_ranges(struct sequencer *sequencer)
{
    const struct timebase *base = &sequencer->setup.timebase;
    size_t count;
    const struct time_range *ranges = selection_ranges(sequencer->options->selection, &count);

    for (size_t index = 0; sequencer->setup.timing.timed && index < count; index++) {
        struct time_range range = ranges[index];

        /* The TSC cannot express a time before its zero. */
        bool has_start = range.start && (int64_t)(range.start - base->zero) > 0;
        bool has_end = range.end && range.end != UINT64_MAX;

        VECTOR_PUSH(
            sequencer->ranges,
            (struct tick_range){has_start ? timebase_first_tick(base, range.start) : 0,
                                has_end ? timebase_first_tick(base, range.end + 1) - 1 : 0});
    }
}

/* Moves the cursor on to that time. It never moves back, though time can. False past the end. */
static bool advance_cursor(const struct sequencer *sequencer, struct queue *queue, uint64_t ticks)
{
    struct range_cursor *cursor = &queue->range;

    for (;;) {
        const struct tick_range *range = current_range(sequencer, queue);

        cursor->before = cursor->before && ticks < range->start;
        if (cursor->before || !range->end || ticks <= range->end)
            return true;
        if (cursor->index + 1 == sequencer->ranges.count)
            return false;
        *cursor = (struct range_cursor){.index = cursor->index + 1, .before = true};
    }
}

/* Decoding can begin at any PSB, so most of the trace before a range need not be decoded. */
static void skip_to_range(struct sequencer *sequencer, struct queue *queue, uint64_t *skipped_to)
{
    uint64_t start = current_range(sequencer, queue)->start;

    if (start <= *skipped_to)
        return;
    *skipped_to = start;
    note_skipped_trace(sequencer, queue);
    /* A pipe may have brought more PSBs since the last search. */
    if (!queue->range.skipping_done || !sequencer->queued_up_front)
        queue->range.skipping_done = !queue_decoder_skip_ahead(&queue->decoder, start);
}

bool apply_time_ranges(struct sequencer *sequencer, struct queue *queue, uint64_t ticks,
                       uint64_t *skipped_to)
{
    if (!advance_cursor(sequencer, queue, ticks))
        return false;
    if (queue->range.before) {
        queue->pending_before_range = true;
        skip_to_range(sequencer, queue, skipped_to);
    }
    return true;
}
