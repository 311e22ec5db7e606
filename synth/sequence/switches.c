/*
 * Context switches. Usually a CPU changes thread at the time of the record that says so. When the
 * kernel is traced, it changes at the branch to __switch_to, and whichever of that branch and the
 * record comes first waits for the other.
 */
#include "synth/sequence/sequencer.h"

void begin_following_switches(struct sequencer *sequencer)
{
    const struct trace_setup *setup = &sequencer->setup;
    bool by_tracepoint = setup->switches == SWITCHES_TRACEPOINT;

    if (!(by_tracepoint || setup->switches == SWITCHES_CPU_WIDE) || !setup->per_cpu ||
        !setup->timing.timed || !setup->traces_kernel || setup->aux_samples ||
        sequencer->has_guest_side_band)
        return;
    sequencer->switch_ip = machine_kernel_symbol(sequencer->machine, "__switch_to", false);
    if (!sequencer->switch_ip)
        return;
    sequencer->schedule_out_ip = machine_kernel_symbol(
        sequencer->machine,
        by_tracepoint ? "perf_trace_sched_switch" : "__perf_event_task_sched_out", true);
    sequencer->shared.settings.wanted = UINT16_MAX;
    VECTOR_EACH (queue, sequencer->queues)
        if (*queue)
            (*queue)->switches.active = true;
}

bool is_switch_branch(const struct sequencer *sequencer, const struct step *step)
{
    const unsigned others = BRANCH_CONDITIONAL | BRANCH_ASYNC | BRANCH_INTERRUPT | BRANCH_TX_ABORT;

    return step->to == sequencer->switch_ip &&
           (step->flags & (BRANCH_TAKEN | others)) == BRANCH_TAKEN;
}

void switch_to_next_thread(struct sequencer *sequencer, struct queue *queue)
{
    if (queue->switches.next_tid == -1)
        return;
    set_current_thread(sequencer,
                       (struct identity){-1, queue->switches.next_tid, queue->identity.cpu, 0, -1});
    queue->switches.next_tid = -1;
    identify_queue(sequencer, queue);
}

bool follow_switch(struct sequencer *sequencer, struct queue *queue, const struct step *step)
{
    enum switch_phase *phase = &queue->switches.phase;

    if (is_switch_branch(sequencer, step)) {
        bool record_is_due = *phase == SWITCH_IN_STEP || *phase == SWITCH_AWAITING_RECORD;

        *phase = record_is_due ? SWITCH_AWAITING_RECORD : SWITCH_IN_STEP;
        if (!record_is_due)
            switch_to_next_thread(sequencer, queue);
        return !record_is_due;
    }
    if (!step->to)
        *phase = SWITCH_NOT_TRACING;
    else if (*phase == SWITCH_NOT_TRACING)
        *phase = SWITCH_UNKNOWN;
    else if (*phase == SWITCH_UNKNOWN && step->to == sequencer->schedule_out_ip &&
             step->flags & BRANCH_CALL)
        *phase = SWITCH_IN_STEP;
    return true;
}

/* The queue of a CPU, if it follows switches in its trace. */
static struct queue *following_queue(const struct sequencer *sequencer, int32_t cpu)
{
    struct queue *const *queues = sequencer->queues.items;
    size_t count = sequencer->switch_ip && cpu >= 0 ? sequencer->queues.count : 0;

    /* Unless CPUs were offline or left out, a queue has its CPU's number. */
    for (size_t tried = 0; tried < count; tried++) {
        struct queue *queue = queues[((size_t)cpu % count + count - tried) % count];

        if (queue && queue->recorded_cpu == cpu)
            return queue->switches.active ? queue : NULL;
    }
    return NULL;
}

static void announce_switch(struct sequencer *sequencer, const struct record *record, int32_t pid,
                            int32_t tid)
{
    struct queue *queue = following_queue(sequencer, record->sample.cpu);

    if (queue) {
        struct switch_tracking *switches = &queue->switches;

        if (switches->phase == SWITCH_UNKNOWN || switches->phase == SWITCH_IN_STEP) {
            switches->phase = SWITCH_AWAITING_BRANCH;
            switches->next_tid = tid;
            return;
        }
        switches->next_tid = -1;
        if (switches->phase == SWITCH_AWAITING_RECORD) {
            uint64_t ticks = timebase_ticks(&sequencer->setup.timebase, record->sample.time);

            switches->phase = SWITCH_IN_STEP;
            if (!queue->waiting) {
                feed_settle(&queue->feed, &sequencer->shared)->facts.time.ticks = ticks;
                enqueue(sequencer, queue, ticks);
            }
        }
    }
    set_current_thread(sequencer, (struct identity){pid, tid, record->sample.cpu, 0, -1});
}

/* By the time that the new thread writes its own record, the switch is over in any case. */
static void confirm_switch(struct sequencer *sequencer, const struct record *record)
{
    const struct sample_fields *fields = &record->sample;
    struct queue *queue = following_queue(sequencer, fields->cpu);

    if (queue) {
        queue->switches.next_tid = -1;
        if (queue->switches.phase > SWITCH_IN_STEP)
            queue->switches.phase = SWITCH_IN_STEP;
    }
    if (current_tid(sequencer, 0, fields->cpu) != fields->tid)
        set_current_thread(sequencer,
                           (struct identity){fields->pid, fields->tid, fields->cpu, 0, -1});
}

static void note_guest_switch(struct sequencer *sequencer, const struct record *record, bool out)
{
    const struct sample_fields *fields = &record->sample;

    /* perf does not follow switches in the trace once guests are involved. */
    if (!sequencer->has_guest_side_band) {
        sequencer->has_guest_side_band = true;
        VECTOR_EACH (queue, sequencer->queues) {
            if (*queue && sequencer->switch_ip) {
                (*queue)->switches.active = false;
                switch_to_next_thread(sequencer, *queue);
            }
        }
    }
    if (!out && fields->machine_pid)
        set_current_thread(sequencer, (struct identity){fields->pid, fields->tid, fields->cpu,
                                                        fields->machine_pid, fields->vcpu});
}

static void note_context_switch(struct sequencer *sequencer, const struct record *record)
{
    bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool cpu_wide = sequencer->setup.switches == SWITCHES_CPU_WIDE;

    if (record->cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
        record->cpumode == PERF_RECORD_MISC_GUEST_USER)
        note_guest_switch(sequencer, record, out);
    else if (cpu_wide && out && record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        announce_switch(sequencer, record, record->thread.pid, record->thread.tid);
    else if (cpu_wide && !out)
        confirm_switch(sequencer, record);
    else if (!out)
        announce_switch(sequencer, record, record->sample.pid, record->sample.tid);
}

void note_switch_record(struct sequencer *sequencer, const struct record *record)
{
    int32_t next_tid;

    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        note_context_switch(sequencer, record);
    else if (record->type == PERF_RECORD_ITRACE_START && sequencer->setup.per_cpu)
        set_current_thread(sequencer, (struct identity){record->thread.pid, record->thread.tid,
                                                        record->sample.cpu, 0, -1});
    else if (record->type == PERF_RECORD_SAMPLE &&
             sequencer->setup.switches == SWITCHES_TRACEPOINT && record_next_tid(record, &next_tid))
        announce_switch(sequencer, record, -1, next_tid);
}
