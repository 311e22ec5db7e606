/*
 * A shard's shortcut: each queue jumps to a PSB shortly before the shard's part, and decodes a
 * warm-up from there. The output must be what it would have been after the whole past.
 *
 * What rules that out beforehand is seen in the options and in a scan of the packets. The rest
 * shows only in decoding. Then the shortcut fails, before anything uncertain has reached the sink,
 * and the caller starts again without it.
 */
#include "decoder/base/worker_pool.h"
#include "synth/order/psb_scan.h"
#include "synth/order/sequencer.h"

/*
 * A step's time can be an estimate, at two cycles for each instruction since the last MTC. That can
 * put a queue ahead of its clock: by some periods on a wide core, or by a long walk in wrong code.
 */
enum {
    LEAD_MTC_PERIODS = 16,
    LEAD_TICKS = 1 << 18,
};

struct queue_plan {
    struct task task; /* scans the first `share` bytes, about as many as the merge will need */
    uint64_t share;
    struct psb_scan scan;
    enum psb_scan_result scanned; /* the last result */
    VECTOR(struct scanned_psb) psbs;
    size_t merged; /* how many of them the merge has passed */
    struct trace_position entry;
    bool will_jump;
    uint64_t warm_offset; /* of the PSB that ends the warm-up */
};

struct shortcut {
    struct queue_plan *plans; /* by the number of the queue */
    uint64_t warm_ticks; /* every warm-up has ended before this time, and the part has not begun */
};

/* Whether the samples and their order can be independent of the distant past. */
static bool can_forget_past(const struct sequencer *sequencer)
{
    const struct itrace_options *itrace = &sequencer->options->itrace;
    const struct flow_settings *flow = &sequencer->shared.settings;
    const struct trace_timing *timing = &sequencer->setup.timing;
    bool counts = flow->cycles != CYCLES_OFF || itrace->skip || flow->sampling == SAMPLING_TICKS ||
                  flow->period > 1;
    bool keeps_earlier_steps =
        keeps_call_stacks(itrace) || keeps_last_branches(itrace) || itrace->log;
    bool follows_flow = flow->branches && !flow->quick && !flow->errata;

    /* An error anywhere in the kernel ends the following of switches for good. */
    return !counts && !keeps_earlier_steps && follows_flow && !sequencer->ranges.count &&
           sequencer->queued_up_front && timing->timed && timing->mtc_ticks && !timing->has_cyc &&
           !flow->switch_to;
}

static bool scan_psb(struct queue_plan *plan)
{
    struct scanned_psb psb;

    if (plan->scanned == SCAN_PSB)
        plan->scanned = psb_scan_next(&plan->scan, &psb);
    if (plan->scanned != SCAN_PSB)
        return false;
    VECTOR_PUSH(plan->psbs, psb);
    return true;
}

static void scan_share(struct task *task, unsigned worker)
{
    struct queue_plan *plan = (struct queue_plan *)task;

    (void)worker;
    while (scan_psb(plan) && VECTOR_LAST(plan->psbs).offset < plan->share)
        continue;
}

static void start_scan(const struct sequencer *sequencer, const struct queue *queue,
                       struct queue_plan *plan)
{
    const struct session_options *options = sequencer->options;
    const struct queue_trace *trace = &queue->decoder.trace;

    *plan = (struct queue_plan){
        .task.run = scan_share,
        .share = trace->queue.size / options->shard_count * (options->shard + 1),
        .scan = {.recording = sequencer->shared.recording,
                 .trace = &trace->readable,
                 .settings = &sequencer->shared.settings.clock},
        .scanned = SCAN_PSB,
    };
    worker_pool_submit(options->workers, &plan->task);
}

/* Puts the queue in the heap at the time of its next PSB. False if its trace is not plain. */
static bool merge_next(struct time_heap *heap, struct queue *queue, struct queue_plan *plan)
{
    if (plan->merged == plan->psbs.count && !scan_psb(plan))
        return plan->scanned == SCAN_END;
    time_heap_push(heap, queue, plan->psbs.items[plan->merged].ticks);
    return true;
}

/*
 * The time of the PSB at which the part begins, or 0 if there is none or a trace is not plain. The
 * part is scanned too, since a packet that is not plain could bring up state from before it.
 */
static uint64_t scan_traces(const struct sequencer *sequencer, struct queue_plan *plans)
{
    const struct session_options *options = sequencer->options;
    struct shard_progress progress = {.total = sequencer->delivery->shard.total};
    struct time_heap heap = {0};
    uint64_t start = 0;
    bool plain = true;

    VECTOR_EACH (queue, sequencer->queues)
        if (*queue)
            start_scan(sequencer, *queue, &plans[(*queue)->number]);
    VECTOR_EACH (queue, sequencer->queues) {
        if (*queue) {
            worker_pool_wait(options->workers, &plans[(*queue)->number].task);
            plain &= merge_next(&heap, *queue, &plans[(*queue)->number]);
        }
    }
    while (plain && heap.entries.count && current_shard(&progress, options) <= options->shard) {
        struct queue *queue = time_heap_pop(&heap);
        struct queue_plan *plan = &plans[queue->number];
        const struct scanned_psb *psb = &plan->psbs.items[plan->merged];

        progress.done += psb->offset - (plan->merged ? psb[-1].offset : 0);
        plan->merged++;
        if (!start && current_shard(&progress, options) >= options->shard)
            start = psb->ticks;
        plain = merge_next(&heap, queue, plan);
    }
    VECTOR_FREE(heap.entries);
    return plain ? start : 0;
}

/* The last PSB up to that time that has an IP, and not that one. NULL if there is none. */
static const struct scanned_psb *last_psb(const struct queue_plan *plan, uint64_t ticks,
                                          uint64_t other_ip)
{
    for (size_t index = plan->merged; index--;) {
        const struct scanned_psb *psb = &plan->psbs.items[index];

        if (psb->ticks <= ticks && psb->ip && psb->ip != other_ip)
            return psb;
    }
    return NULL;
}

static uint64_t earlier_by(uint64_t ticks, uint64_t lead)
{
    return ticks > lead ? ticks - lead : 0;
}

/*
 * A warm-up spans three PSBs. By the second, no estimate from before the first can hold the queue
 * back, so it has the right thread. From there it walks some code, which replaces all that no PSB+
 * restates. Whatever the past was, the decoder is in the same state after the third.
 */
static bool choose_entry(struct queue_plan *plan, uint64_t warm_ticks, uint64_t lead)
{
    const struct scanned_psb *third = last_psb(plan, earlier_by(warm_ticks, lead), 0);
    const struct scanned_psb *second = third ? last_psb(plan, third->ticks - 1, third->ip) : NULL;
    const struct scanned_psb *first =
        second ? last_psb(plan, earlier_by(second->ticks, lead), 0) : NULL;

    if (first) {
        plan->entry = first->position;
        plan->warm_offset = third->offset;
    }
    return plan->will_jump = first != NULL;
}

void plan_shortcut(struct sequencer *sequencer)
{
    const struct session_options *options = sequencer->options;
    struct delivery *delivery = sequencer->delivery;

    if (!options->allows_shortcut || !options->shard || !options->workers ||
        !can_forget_past(sequencer))
        return;

    struct shortcut *shortcut = sequencer->shortcut = NEW(struct shortcut);
    uint64_t lead = LEAD_MTC_PERIODS * sequencer->setup.timing.mtc_ticks +
                    (options->chunk_test ? 0 : LEAD_TICKS);
    bool jumps = false;

    shortcut->plans = allocate(sequencer->queues.count, sizeof(*shortcut->plans));
    shortcut->warm_ticks = scan_traces(sequencer, shortcut->plans);
    for (size_t number = 0; number < sequencer->queues.count; number++) {
        jumps |= choose_entry(&shortcut->plans[number], shortcut->warm_ticks, lead);
        VECTOR_FREE(shortcut->plans[number].psbs);
    }
    if (!jumps) {
        free_shortcut(sequencer);
        return;
    }
    delivery->shard.warming_up = true;
    /* Whether a missing file is reported depends on how often it was met before. */
    delivery->synthesizer.missing_files.met = &delivery->builder.uncertain;
}

void free_shortcut(struct sequencer *sequencer)
{
    if (sequencer->shortcut)
        free(sequencer->shortcut->plans);
    free(sequencer->shortcut);
    sequencer->shortcut = NULL;
}

/* The queue has decoded only its first step, which is pending. */
static void jump(struct sequencer *sequencer, struct queue *queue, struct trace_position psb)
{
    struct queue_decoder *decoder = &queue->decoder;
    uint64_t ticks;

    stream_account(&queue->stream, queue_decoder_peek(decoder));
    flow_guess(queue_decoder_rewind(decoder), &decoder->trace.readable, psb, true);
    if (find_first_time(sequencer, queue, &ticks))
        enqueue(sequencer, queue, ticks);
}

static bool all_are_warm(const struct sequencer *sequencer)
{
    VECTOR_EACH (queue, sequencer->queues)
        if (*queue &&
            (*queue)->stream.psb_offset < sequencer->shortcut->plans[(*queue)->number].warm_offset)
            return false;
    return true;
}

/*
 * All queues stop at `warm_ticks`, each at a step that does not depend on the order so far. From
 * then on, only a tie in the heap is decided by the past.
 */
bool follow_shortcut(struct sequencer *sequencer, struct queue *queue, uint64_t ticks,
                     uint64_t *limit)
{
    struct delivery *delivery = sequencer->delivery;
    struct queue_plan *plan = &sequencer->shortcut->plans[queue->number];
    uint64_t warm_ticks = sequencer->shortcut->warm_ticks;
    /* A thread that runs on after its exit is made up from what the queue ran before. */
    bool uncertain = !queue->thread && queue->identity.tid != -1;

    if (ticks < warm_ticks && delivery->shard.warming_up) {
        *limit = *limit < warm_ticks ? *limit : warm_ticks;
    } else {
        uncertain |= ticks == time_heap_earliest(&sequencer->heap) ||
                     (delivery->shard.warming_up && !all_are_warm(sequencer));
        delivery->shard.warming_up = false;
    }
    if (uncertain || delivery->builder.uncertain) {
        batch_builder_set_uncertain(&delivery->builder);
        return false;
    }
    if (!plan->will_jump)
        return true;
    plan->will_jump = false;
    jump(sequencer, queue, plan->entry);
    return false;
}
