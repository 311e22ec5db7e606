/* One turn of a queue: its steps are read from the feed and delivered, up to a time. */
#include "synth/order/sequencer.h"

#define BLOCK_MEMORY_LIMIT (96 << 20)

/* Between runs: work that is too slow for every step. */
static void tend(struct sequencer *sequencer)
{
    struct chunk_planner *planner = &sequencer->shared.planner;

    if (block_cache_size(planner->blocks) > BLOCK_MEMORY_LIMIT) {
        sequencer_stop_workers(sequencer);
        block_cache_clear(planner->blocks);
    }
    if (sequencer->shared.bytes_passed != sequencer->bytes_at_last_tick) {
        sequencer->bytes_at_last_tick = sequencer->shared.bytes_passed;
        delivery_tick(sequencer->delivery, sequencer->shared.bytes_passed,
                      sequencer->shared.bytes_added);
    }
}

static bool refill(struct sequencer *sequencer, struct queue *queue, bool single_step)
{
    if (sequencer->delivery->log)
        decode_log_turn(sequencer->delivery->log, queue->number, queue->identity);
    tend(sequencer);
    return !sequencer->delivery->builder.stopped &&
           queue_decoder_refill(&queue->decoder, &sequencer->shared, single_step);
}

static void deliver_up_to(struct sequencer *sequencer, struct queue *queue, size_t end)
{
    struct queue_decoder *decoder = &queue->decoder;

    while (decoder->steps_taken < end) {
        struct step_span span = queue_decoder_take(decoder, end);

        deliver_steps(sequencer->delivery, &queue->stream, &decoder->code, &span);
    }
    decoder->steps_taken = end;
}

static const struct tick_range *current_range(const struct sequencer *sequencer,
                                              const struct queue *queue)
{
    return &sequencer->ranges.items[queue->range.index];
}

bool find_first_time(struct sequencer *sequencer, struct queue *queue, uint64_t *ticks)
{
    struct queue_decoder *decoder = &queue->decoder;

    if (queue->started)
        refresh_queue(sequencer, queue);
    if (queue->range.before)
        queue_decoder_skip_ahead(decoder, &sequencer->shared,
                                 current_range(sequencer, queue)->start);
    queue_decoder_rewind(decoder, &sequencer->shared);
    for (;;) {
        flow_report_next_step(decoder->state);
        if (!refill(sequencer, queue, true))
            return false;
        if (!decoder->run->output.step_count)
            continue;

        struct step *step = decoder->run->output.steps;

        decoder->steps_seen = 1;
        decoder->time_updates_seen = decoder->run->output.time_update_count;
        decoder->seen_by_time_update = false;
        if (!(step->kinds & STEP_ERROR) && flow_packet_time(decoder->state)) {
            *ticks = step->ticks = flow_packet_time(decoder->state);
            flow_set_time(decoder->state, *ticks);
            queue->pending_before_range =
                queue->range.before && *ticks < current_range(sequencer, queue)->start;
            return true;
        }
        stream_account(&queue->stream, step);
        decoder->steps_taken = 1;
    }
}

/* Looks only at the time updates, which is all that ordering needs. */
static bool advance_by_time(struct sequencer *sequencer, struct queue *queue, uint64_t *ticks)
{
    struct queue_decoder *decoder = &queue->decoder;
    uint64_t limit = *ticks;

    do {
        const struct flow_output *output = &decoder->run->output;
        size_t index =
            output->latest_ticks < limit ? output->time_update_count : decoder->time_updates_seen;

        while (index < output->time_update_count && output->time_updates[index].ticks < limit)
            index++;
        if (index < output->time_update_count) {
            const struct time_update *time_update = &output->time_updates[index];

            deliver_up_to(sequencer, queue, time_update->steps_before);
            decoder->time_updates_seen = index + 1;
            decoder->steps_seen = time_update->steps_after;
            decoder->seen_by_time_update = true;
            *ticks = time_update->ticks;
            return true;
        }
        deliver_up_to(sequencer, queue, output->step_count);
    } while (refill(sequencer, queue, false));
    return false;
}

/* Moves the cursor on to that time. It never moves back, though time can. False past the end. */
static bool advance_range_cursor(const struct sequencer *sequencer, struct queue *queue,
                                 uint64_t ticks)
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

/*
 * Decoding can begin at any PSB, so most of the trace before a range need not be decoded. A turn
 * skips once for each range, and `*skipped_to` is the start that it last skipped to.
 */
static void skip_to_range(struct sequencer *sequencer, struct queue *queue, uint64_t *skipped_to)
{
    uint64_t start = current_range(sequencer, queue)->start;

    if (start <= *skipped_to)
        return;
    *skipped_to = start;
    note_skipped_trace(sequencer, queue);
    /* A pipe may have brought more PSBs since the last search. */
    if (!queue->range.skipping_done || !sequencer->queued_up_front)
        queue->range.skipping_done =
            !queue_decoder_skip_ahead(&queue->decoder, &sequencer->shared, start);
}

/* For the step that has just been seen. False if it lies past the last range. */
static bool apply_time_ranges(struct sequencer *sequencer, struct queue *queue, uint64_t ticks,
                              uint64_t *skipped_to)
{
    if (!sequencer->ranges.count)
        return true;
    if (!advance_range_cursor(sequencer, queue, ticks))
        return false;
    if (queue->range.before) {
        queue->pending_before_range = true;
        skip_to_range(sequencer, queue, skipped_to);
    }
    return true;
}

/* Delivers the step that was seen last, if it has not been. False if the queue must then wait. */
static bool deliver_pending_step(struct sequencer *sequencer, struct queue *queue)
{
    struct queue_decoder *decoder = &queue->decoder;

    if (decoder->steps_taken == decoder->steps_seen)
        return true;

    struct step step = decoder->run->output.steps[decoder->steps_taken];

    if (queue->pending_before_range) {
        stream_account(&queue->stream, &step);
        decoder->steps_taken++;
        return true;
    }
    deliver_up_to(sequencer, queue, decoder->steps_seen);
    if (is_followed(&queue->switches))
        note_delivered_step(sequencer, queue, &step);
    return !awaits_switch_record(&queue->switches);
}

/* Delivers in one go the steps ahead that call for no decision. */
static void deliver_ordinary_steps(struct sequencer *sequencer, struct queue *queue, uint64_t limit)
{
    struct queue_decoder *decoder = &queue->decoder;
    const struct flow_output *output = &decoder->run->output;
    uint64_t range_end = sequencer->ranges.count ? current_range(sequencer, queue)->end : 0;
    uint32_t special_kinds = STEP_ERROR | (awaits_trace_begin(&queue->switches) ? STEP_BRANCH : 0);
    bool followed = is_followed(&queue->switches);
    size_t end = decoder->steps_seen;

    if (queue->range.before)
        return;
    if (range_end && range_end < limit)
        limit = range_end + 1;
    for (; end < output->step_count; end++) {
        const struct step *step = &output->steps[end];

        if (step->ticks >= limit || step->kinds & special_kinds)
            break;
        if (followed && may_bear_on_switch(&sequencer->scheduler, step))
            break;
    }
    deliver_up_to(sequencer, queue, end);
    decoder->steps_seen = end;
}

/* For time ranges and kernel switches, which can act on any step. Every step is in the feed. */
static bool advance_by_step(struct sequencer *sequencer, struct queue *queue, uint64_t *ticks)
{
    struct queue_decoder *decoder = &queue->decoder;
    uint64_t skipped_to = 0;

    decoder->seen_by_time_update = false;
    while (deliver_pending_step(sequencer, queue)) {
        deliver_ordinary_steps(sequencer, queue, *ticks);
        if (decoder->steps_seen == decoder->run->output.step_count) {
            if (!refill(sequencer, queue, false))
                return false;
            continue;
        }
        queue->pending_before_range = false;
        decoder->steps_seen++;
        if (decoder->run->output.steps[decoder->steps_taken].kinds & STEP_ERROR) {
            note_trace_error(sequencer, queue, &decoder->run->output.steps[decoder->steps_taken]);
            deliver_up_to(sequencer, queue, decoder->steps_seen);
            continue;
        }
        if (is_followed(&queue->switches))
            estimate_switch_time(sequencer, queue);

        uint64_t now = decoder->run->output.steps[decoder->steps_taken].ticks;

        if (!apply_time_ranges(sequencer, queue, now, &skipped_to)) {
            stream_account(&queue->stream, &decoder->run->output.steps[decoder->steps_taken++]);
            note_trace_end(queue);
            return false;
        }
        if (now >= *ticks) {
            *ticks = now;
            return true;
        }
    }
    return false;
}

/*
 * A thread's thread stack is emptied by its first branch in another trace, even one that is not
 * wanted.
 */
static void expect_change_of_trace(struct sequencer *sequencer, struct queue *queue)
{
    const struct thread_stack *stack = queue->stream.stack;
    struct queue_decoder *decoder = &queue->decoder;

    if (!stack || stack->trace_number == queue->stream.trace_number ||
        sequencer->shared.settings.wanted & BRANCH_TAKEN ||
        (decoder->steps_taken < decoder->steps_seen &&
         decoder->run->output.steps[decoder->steps_taken].kinds & STEP_BRANCH))
        return;
    flow_report_next_branch(queue_decoder_rewind(decoder, &sequencer->shared));
}

bool advance_queue(struct sequencer *sequencer, struct queue *queue, uint64_t *ticks)
{
    queue->started = true;
    expect_change_of_trace(sequencer, queue);
    return sequencer->ranges.count || follows_switches(&sequencer->scheduler)
               ? advance_by_step(sequencer, queue, ticks)
               : advance_by_time(sequencer, queue, ticks);
}
