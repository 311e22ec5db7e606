#include "tests/random/machine.h"

#define STREAM_EXECUTION 1

static struct simulated_cpu *earliest_cpu(struct simulation *simulation)
{
    struct simulated_cpu *earliest = simulation->cpus.items;

    VECTOR_EACH (cpu, simulation->cpus)
        if (cpu->tracer.clock.tsc < earliest->tracer.clock.tsc)
            earliest = cpu;
    return earliest;
}

static void stop_machine(struct simulation *simulation)
{
    VECTOR_EACH (cpu, simulation->cpus) {
        stop_cpu(cpu);
        deliver(simulation, cpu);
        if (cpu->tracer.clock.tsc > simulation->last_tsc)
            simulation->last_tsc = cpu->tracer.clock.tsc;
    }
    uint64_t time = builder_nanoseconds(&simulation->builder, simulation->last_tsc + 100000);

    /* Last first, so that a process outlives its threads. */
    for (size_t index = simulation->threads.count; index--;) {
        const struct simulated_thread *thread = simulation->threads.items[index];
        int32_t pid = thread->process->pid, tid = thread->tid;

        if (!one_in(&simulation->dice, 3) && !thread->exited)
            builder_add(&simulation->builder,
                        &(struct record){.type = PERF_RECORD_EXIT,
                                         .sample = {.pid = pid, .tid = tid, .time = time},
                                         .task = {pid, pid, tid, tid, time}});
    }
}

void simulation_run(struct simulation *simulation, struct plan plan, const char *folder)
{
    *simulation = (struct simulation){
        .plan = plan, .folder = folder, .dice = dice_for(plan.seed, STREAM_EXECUTION)};
    set_up_machine(simulation);
    VECTOR_EACH (cpu, simulation->cpus)
        start_cpu(simulation, cpu);
    for (uint64_t count = 0; count < plan.length; count++)
        execute(simulation, earliest_cpu(simulation));
    stop_machine(simulation);
    builder_write(&simulation->builder, folder, "perf.data");
}

void simulation_free(struct simulation *simulation)
{
    VECTOR_EACH (file, simulation->files) {
        code_free(&(*file)->code);
        free((*file)->path);
        free(*file);
    }
    VECTOR_EACH (process, simulation->processes)
        free(*process);
    VECTOR_EACH (thread, simulation->threads) {
        VECTOR_FREE((*thread)->stack);
        free(*thread);
    }
    VECTOR_EACH (cpu, simulation->cpus) {
        tracer_free(&cpu->tracer);
        VECTOR_FREE(cpu->truth);
    }
    VECTOR_FREE(simulation->files);
    VECTOR_FREE(simulation->processes);
    VECTOR_FREE(simulation->threads);
    VECTOR_FREE(simulation->cpus);
    builder_free(&simulation->builder);
}
