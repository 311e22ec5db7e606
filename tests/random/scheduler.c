/* What the simulated kernel does for a thread: switch it, or change its mappings. */
#include "tests/random/machine.h"

/*
 * A decoder guesses the time of an instruction from how many ran since it last knew. Waiting out
 * the highest guess keeps a record after all that ran before it.
 */
static void outwait_estimates(const struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct tracer *tracer = &cpu->tracer;

    tracer_flush(tracer);
    if (!simulates(simulation, TRAIT_RACES))
        tracer_sleep_until(tracer, tracer->clock.tsc + 12 * tracer->clock.instructions);
    tracer_spend(tracer, 60);
}

static void resume_later(struct simulation *simulation, struct simulated_cpu *cpu)
{
    uint64_t delay = roll_between(&simulation->dice, 20, 2000);

    tracer_sleep_until(&cpu->tracer, cpu->tracer.clock.tsc + delay);
}

static struct thread_record identity_of(const struct simulated_thread *thread)
{
    return (struct thread_record){thread->process->pid, thread->tid};
}

bool choose_next_thread(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct simulated_thread *thread =
        simulation->threads.items[roll(&simulation->dice, simulation->threads.count)];

    if (thread == cpu->thread && !simulates(simulation, TRAIT_CPU_WIDE)) {
        cpu->next = thread; /* after some thread that is not traced */
        return true;
    }
    if (thread->on_cpu || thread->exited || thread->ready_tsc > cpu->tracer.clock.tsc)
        return false;
    thread->on_cpu = true;
    cpu->next = thread;
    return true;
}

static void maybe_exit(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct sample_fields stamp = stamp_of(simulation, cpu);

    if (!simulates(simulation, TRAIT_FORKS) || cpu->next == cpu->thread ||
        !one_in(&simulation->dice, 8))
        return;
    cpu->thread->exited = true;
    builder_add(&simulation->builder,
                &(struct record){.type = PERF_RECORD_EXIT,
                                 .sample = stamp,
                                 .task = {stamp.pid, stamp.pid, stamp.tid, stamp.tid, stamp.time}});
    resume_later(simulation, cpu);
    tracer_spend(&cpu->tracer, 60);
}

void switch_out(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct tracer *tracer = &cpu->tracer;

    cpu->paused = !simulates(simulation, TRAIT_CPU_WIDE);
    if (cpu->paused && tracer->enabled) {
        tracer_send_ip(tracer);
        tracer_disable(tracer, 0);
    }
    outwait_estimates(simulation, cpu);
    maybe_exit(simulation, cpu);
    builder_add_switch_out(&simulation->builder, stamp_of(simulation, cpu), identity_of(cpu->next));
    /* The record may come before or after the branch to __switch_to, by the trace's clock. */
    if (one_in(&simulation->dice, 2))
        resume_later(simulation, cpu);
}

void switch_to(struct simulated_cpu *cpu)
{
    cpu->previous = cpu->thread;
    cpu->thread = cpu->next;
    cpu->previous->ready_tsc = UINT64_MAX;
    cpu->tracer.cr3 = (uint64_t)cpu->thread->process->pid << 12;
    if (cpu->tracer.enabled && cpu->thread->process != cpu->previous->process)
        tracer_send_address_space(&cpu->tracer);
}

void switch_in(struct simulation *simulation, struct simulated_cpu *cpu)
{
    outwait_estimates(simulation, cpu);
    builder_add_switch_in(&simulation->builder, stamp_of(simulation, cpu),
                          identity_of(cpu->previous));
    resume_later(simulation, cpu);
    cpu->previous->ready_tsc = cpu->tracer.clock.tsc;
    cpu->previous->on_cpu = cpu->previous == cpu->thread;
    if (cpu->paused && one_in(&simulation->dice, 2)) {
        builder_add(&simulation->builder, &(struct record){.type = PERF_RECORD_ITRACE_START,
                                                           .sample = stamp_of(simulation, cpu),
                                                           .thread = identity_of(cpu->thread)});
        resume_later(simulation, cpu);
        tracer_send_psb(&cpu->tracer);
    }
    cpu->paused = false;
}

/* A thread that is in the old code, or would return to it, goes to the start of the new. */
static void forget_slot(struct simulated_thread *thread, enum slot slot)
{
    if (thread->place.slot == slot)
        thread->place.index = 0;
    VECTOR_EACH (place, thread->stack)
        if (place->slot == slot)
            place->index = 0;
}

void maybe_remap(struct simulation *simulation, struct simulated_cpu *cpu)
{
    const struct simulated_process *process = cpu->thread->process;

    if (!simulates(simulation, TRAIT_REMAP) || !one_in(&simulation->dice, 6) ||
        (process->thread_count > 1 && !simulates(simulation, TRAIT_RACES)))
        return;
    enum slot slot = one_in(&simulation->dice, 4) ? SLOT_PROGRAM : SLOT_LIBRARY;

    outwait_estimates(simulation, cpu);
    map_new_file(simulation, cpu, slot);
    VECTOR_EACH (thread, simulation->threads)
        if ((*thread)->process == process)
            forget_slot(*thread, slot);
    resume_later(simulation, cpu);
}

void maybe_fork(struct simulation *simulation, struct simulated_cpu *cpu)
{
    if (!simulates(simulation, TRAIT_FORKS) || !one_in(&simulation->dice, 10))
        return;
    struct simulated_thread *child = NEW(struct simulated_thread);

    outwait_estimates(simulation, cpu);
    *child = (struct simulated_thread){.tid = FIRST_TID + (int32_t)simulation->threads.count,
                                       .process = cpu->thread->process,
                                       .ready_tsc = cpu->tracer.clock.tsc};
    if (one_in(&simulation->dice, 2)) {
        child->process = NEW(struct simulated_process);
        *child->process = *cpu->thread->process;
        child->process->pid = child->tid;
        child->process->thread_count = 0;
        VECTOR_PUSH(simulation->processes, child->process);
    }
    child->process->thread_count++;
    if (simulates(simulation, TRAIT_KERNEL))
        park(child);
    VECTOR_PUSH(simulation->threads, child);
    struct sample_fields stamp = stamp_of(simulation, cpu);

    builder_add(&simulation->builder,
                &(struct record){
                    .type = PERF_RECORD_FORK,
                    .sample = stamp,
                    .task = {child->process->pid, stamp.pid, child->tid, stamp.tid, stamp.time}});
    resume_later(simulation, cpu);
}
