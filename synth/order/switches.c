/*
 * Context switches. A CPU's trace does not say which thread runs, so the thread usually changes at
 * the time of a side-band record. A trace of the kernel shows the exact point, which is the branch
 * to __switch_to. The kernel writes the record shortly before that branch, but time in the trace is
 * coarse, so either can come first here. A queue whose switches are "followed" pairs the two.
 */
#include "synth/order/sequencer.h"

#define NO_TID (-1)

static void make_current(struct sequencer *sequencer, int32_t cpu, int32_t pid, int32_t tid)
{
    set_current_thread(sequencer,
                       (struct identity){.pid = pid, .tid = tid, .cpu = cpu, .vcpu = -1});
}

/* This can happen while the queue advances, so its thread is worked out again at once. */
static void switch_to_next_thread(struct sequencer *sequencer, struct queue *queue)
{
    struct switch_state *state = &queue->switches;

    if (state->next_tid == NO_TID)
        return;
    make_current(sequencer, queue->identity.cpu, -1, state->next_tid);
    identify_queue(sequencer, queue);
    state->next_tid = NO_TID;
}

/* Which queues are followed. */

/* Pairing needs records that come before the branch, and an unbroken, timed trace of each CPU. */
static bool can_follow_switches(const struct sequencer *sequencer)
{
    const struct trace_setup *setup = &sequencer->setup;

    return (setup->switches == SWITCHES_TRACEPOINT || setup->switches == SWITCHES_CPU_WIDE) &&
           setup->per_cpu && setup->timing.timed && setup->traces_kernel && !setup->aux_samples &&
           !sequencer->has_guest_side_band;
}

static const char *record_writer_name(enum switch_source source)
{
    return source == SWITCHES_TRACEPOINT ? "perf_trace_sched_switch"
                                         : "__perf_event_task_sched_out";
}

void init_switch_state(const struct sequencer *sequencer, struct queue *queue)
{
    queue->switches = (struct switch_state){.followed = sequencer->shared.settings.switch_to != 0,
                                            .next_tid = NO_TID};
}

void begin_following_switches(struct sequencer *sequencer)
{
    struct flow_settings *settings = &sequencer->shared.settings;

    /* First, since loading the kernel's symbols is slow and can warn. */
    if (!can_follow_switches(sequencer))
        return;
    settings->switch_to = machine_kernel_symbol(sequencer->machine, "__switch_to", false);
    if (!settings->switch_to)
        return;
    settings->record_writer = machine_kernel_symbol(
        sequencer->machine, record_writer_name(sequencer->setup.switches), true);
    /* Blocks that were linked before this would hide the branches to those two. */
    block_cache_clear(sequencer->shared.planner.blocks);
    VECTOR_EACH (queue, sequencer->queues)
        if (*queue)
            init_switch_state(sequencer, *queue);
}

static void stop_following(struct sequencer *sequencer, struct queue *queue)
{
    queue->switches.followed = false;
    switch_to_next_thread(sequencer, queue);
}

/* A queue's index is its CPU's number, or lower if CPUs were left out, so the search goes down. */
static struct queue *queue_of_cpu(const struct sequencer *sequencer, int32_t cpu)
{
    size_t count = sequencer->queues.count;

    if (cpu < 0 || !count)
        return NULL;
    for (size_t index = (size_t)cpu % count, left = count; left; left--) {
        struct queue *queue = sequencer->queues.items[index];

        if (queue && queue->recorded_cpu == cpu)
            return queue;
        index = (index ? index : count) - 1;
    }
    return NULL;
}

/* NULL if the CPU is not followed. */
static struct queue *followed_queue(const struct sequencer *sequencer, int32_t cpu)
{
    if (!sequencer->shared.settings.switch_to)
        return NULL;

    struct queue *queue = queue_of_cpu(sequencer, cpu);

    return queue && queue->switches.followed ? queue : NULL;
}

/* What the trace shows. */

static bool is_switch_branch(const struct flow_settings *settings, const struct step *step)
{
    const uint16_t excluded =
        BRANCH_CONDITIONAL | BRANCH_ASYNC | BRANCH_INTERRUPT | BRANCH_TX_ABORT;

    return step->to == settings->switch_to &&
           (step->flags & (BRANCH_TAKEN | excluded)) == BRANCH_TAKEN;
}

static bool calls_record_writer(const struct flow_settings *settings, const struct step *step)
{
    return step->to == settings->record_writer && step->flags & BRANCH_CALL;
}

/* The trace does not show what the scheduler does meanwhile. */
static void begin_gap(struct switch_state *state)
{
    state->expects_record = false;
    state->unpaired = UNPAIRED_NONE;
}

/* The next thread is kept, since tracing can begin again before the branch to __switch_to. */
void note_trace_end(struct queue *queue)
{
    begin_gap(&queue->switches);
    queue->switches.tracing = false;
}

/* The branch to __switch_to may be among what is skipped. */
void note_skipped_trace(struct sequencer *sequencer, struct queue *queue)
{
    switch_to_next_thread(sequencer, queue);
    begin_gap(&queue->switches);
    queue->switches.tracing = true;
}

/* An error in the kernel can hide the branch, and every later one would get the wrong record. */
void note_trace_error(struct sequencer *sequencer, struct queue *queue, const struct step *error)
{
    if (error->from >= sequencer->kernel_start)
        stop_following(sequencer, queue);
}

static void note_switch_branch(struct sequencer *sequencer, struct queue *queue)
{
    struct switch_state *state = &queue->switches;

    if (state->unpaired == UNPAIRED_NONE && state->expects_record) {
        state->unpaired = UNPAIRED_BRANCH;
        return;
    }
    switch_to_next_thread(sequencer, queue);
    state->unpaired = UNPAIRED_NONE;
    state->expects_record = true;
}

void note_delivered_step(struct sequencer *sequencer, struct queue *queue, const struct step *step)
{
    struct switch_state *state = &queue->switches;

    if (!(step->kinds & STEP_BRANCH))
        return;
    if (!step->to) {
        note_trace_end(queue);
        return;
    }
    if (is_switch_branch(&sequencer->shared.settings, step))
        note_switch_branch(sequencer, queue);
    else if (state->tracing && calls_record_writer(&sequencer->shared.settings, step))
        state->expects_record = true;
    state->tracing = true;
}

/* Whether a branch to __switch_to would neither find its record nor wait for it. */
static bool switches_without_record(const struct switch_state *state)
{
    return state->tracing && !state->expects_record && state->unpaired == UNPAIRED_NONE &&
           state->next_tid == NO_TID;
}

/* A step has the time of the last timing packet, which can be before the record was written. */
void estimate_switch_time(struct sequencer *sequencer, struct queue *queue, struct step *step)
{
    if (!is_switch_branch(&sequencer->shared.settings, step) ||
        !switches_without_record(&queue->switches))
        return;

    struct flow_state *state = queue_decoder_rewind(&queue->decoder);

    step->ticks = flow_estimate_time(state, &sequencer->shared.settings);
    flow_set_time(state, step->ticks);
}

/* What the side band says. */

/* The branch really came after its record, so the trace goes on from the record's time. */
static void resume_queue(struct sequencer *sequencer, struct queue *queue, uint64_t nanoseconds)
{
    uint64_t ticks = timebase_ticks(&sequencer->setup.timebase, nanoseconds);

    flow_set_time(queue_decoder_rewind(&queue->decoder), ticks);
    enqueue(sequencer, queue, ticks);
}

/* True if the thread is to change at a branch that is still to come. */
static bool pair_record(struct sequencer *sequencer, struct queue *queue, int32_t next_tid,
                        uint64_t nanoseconds)
{
    struct switch_state *state = &queue->switches;

    if (state->tracing && state->unpaired == UNPAIRED_NONE) {
        state->unpaired = UNPAIRED_RECORD;
        state->next_tid = next_tid;
        return true;
    }
    state->next_tid = NO_TID;
    if (state->unpaired == UNPAIRED_BRANCH) {
        state->unpaired = UNPAIRED_NONE;
        resume_queue(sequencer, queue, nanoseconds);
    }
    return false;
}

static void note_next_thread(struct sequencer *sequencer, const struct record *record, int32_t pid,
                             int32_t tid)
{
    struct queue *queue = followed_queue(sequencer, record->sample.cpu);

    if (!queue || !pair_record(sequencer, queue, tid, record->sample.time))
        make_current(sequencer, record->sample.cpu, pid, tid);
}

/* As in perf, a queue that was waiting for a record goes on only when more trace comes. */
static void end_switch(struct switch_state *state)
{
    if (state->unpaired == UNPAIRED_RECORD)
        state->expects_record = true;
    state->unpaired = UNPAIRED_NONE;
    state->next_tid = NO_TID;
}

/* The new thread writes this record itself, so the switch is over whatever the trace has shown. */
static void note_switch_in(struct sequencer *sequencer, const struct sample_fields *sample)
{
    struct queue *queue = followed_queue(sequencer, sample->cpu);

    if (queue)
        end_switch(&queue->switches);
    if (current_tid(sequencer, 0, sample->cpu) != sample->tid)
        make_current(sequencer, sample->cpu, sample->pid, sample->tid);
}

static bool is_switch_out(const struct record *record)
{
    return record->misc & PERF_RECORD_MISC_SWITCH_OUT;
}

/* Only a CPU-wide record names the other thread. Without those, a thread is known once it runs. */
static void note_host_switch(struct sequencer *sequencer, const struct record *record)
{
    bool cpu_wide = sequencer->setup.switches == SWITCHES_CPU_WIDE;

    if (is_switch_out(record)) {
        if (cpu_wide && record->type == PERF_RECORD_SWITCH_CPU_WIDE)
            note_next_thread(sequencer, record, record->thread.pid, record->thread.tid);
    } else if (cpu_wide) {
        note_switch_in(sequencer, &record->sample);
    } else {
        note_next_thread(sequencer, record, record->sample.pid, record->sample.tid);
    }
}

/* perf does not follow switches once guests are involved. */
static void begin_guest_side_band(struct sequencer *sequencer)
{
    sequencer->has_guest_side_band = true;
    VECTOR_EACH (queue, sequencer->queues)
        if (*queue)
            stop_following(sequencer, *queue);
}

static void note_guest_switch(struct sequencer *sequencer, const struct record *record)
{
    const struct sample_fields *sample = &record->sample;

    if (!sequencer->has_guest_side_band)
        begin_guest_side_band(sequencer);
    if (!is_switch_out(record) && sample->machine_pid)
        set_current_thread(sequencer, (struct identity){sample->pid, sample->tid, sample->cpu,
                                                        sample->machine_pid, sample->vcpu});
}

/* The sched:sched_switch tracepoint gives the next thread, but not its process. */
static void note_sched_switch(struct sequencer *sequencer, const struct record *record)
{
    int32_t tid;

    if (record_next_tid(record, &tid))
        note_next_thread(sequencer, record, -1, tid);
}

void note_switch_record(struct sequencer *sequencer, const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (is_guest_mode(record->cpumode))
            note_guest_switch(sequencer, record);
        else
            note_host_switch(sequencer, record);
        break;
    case PERF_RECORD_SAMPLE:
        if (sequencer->setup.switches == SWITCHES_TRACEPOINT)
            note_sched_switch(sequencer, record);
        break;
    case PERF_RECORD_ITRACE_START:
        /* No switch tells of the thread that is already running when tracing starts. */
        if (sequencer->setup.per_cpu)
            make_current(sequencer, record->sample.cpu, record->thread.pid, record->thread.tid);
        break;
    default:
        break;
    }
}
