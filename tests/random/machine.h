/* A simulated machine: processes that run random code on a few traced CPUs. */
#pragma once

#include "tests/random/code.h"
#include "tests/random/tracer.h"

#define FIRST_TID 1000
#define KERNEL_ADDRESS UINT64_C(0xffffffff81000000)

enum slot {
    SLOT_PROGRAM,
    SLOT_LIBRARY,
    SLOT_KERNEL,
    SLOT_COUNT,
};

struct simulated_file {
    struct random_code code;
    uint64_t address; /* as linked */
    char *path;
};

struct simulated_process {
    int32_t pid;
    unsigned thread_count;
    struct {
        const struct simulated_file *file;
        uint64_t address;
    } slots[SLOT_COUNT];
};

struct place {
    enum slot slot;
    uint32_t index; /* of an instruction */
};

struct simulated_thread {
    int32_t tid;
    struct simulated_process *process;
    struct place place;
    VECTOR(struct place) stack;
    bool on_cpu, exited;
    uint64_t ready_tsc; /* when it last left a CPU */
};

struct executed {
    uint64_t address;
    int32_t tid;
};

/* Without per-CPU buffers, each thread has one of these to itself. */
struct simulated_cpu {
    int32_t number;
    size_t ring;
    struct tracer tracer;
    struct simulated_thread *thread;
    struct simulated_thread *next, *previous; /* while the kernel switches */
    bool paused;                              /* the kernel has turned tracing off */
    unsigned muted_for;                       /* instructions */
    bool overflowed;
    size_t delivered;              /* bytes of trace */
    VECTOR(struct executed) truth; /* the instructions that ran while it traced */
};

struct simulation {
    struct plan plan;
    const char *folder;
    struct dice dice;
    struct recording_builder builder;
    VECTOR(struct simulated_file *) files;
    VECTOR(struct simulated_process *) processes;
    VECTOR(struct simulated_thread *) threads;
    VECTOR(struct simulated_cpu) cpus;
    uint64_t filter_start, filter_end; /* offsets in the first program */
    size_t sample_event;
    uint64_t first_tsc, last_tsc;
};

/* Runs the plan, and writes perf.data and the files that ran into the folder. */
void simulation_run(struct simulation *simulation, struct plan plan, const char *folder);
void simulation_free(struct simulation *simulation);

static inline bool simulates(const struct simulation *simulation, enum trait trait)
{
    return plan_has(&simulation->plan, trait);
}

/* setup.c: the recording's settings, and the processes as they are when it starts. */
void set_up_machine(struct simulation *simulation);
/* Maps new code over the slot of the CPU's process. */
void map_new_file(struct simulation *simulation, struct simulated_cpu *cpu, enum slot slot);
/* The CPU's thread and time, for a record. */
struct sample_fields stamp_of(const struct simulation *simulation, const struct simulated_cpu *cpu);

/* execute.c: one instruction, or an interrupt in its place. */
void start_cpu(struct simulation *simulation, struct simulated_cpu *cpu);
void execute(struct simulation *simulation, struct simulated_cpu *cpu);
void stop_cpu(struct simulated_cpu *cpu);
/* Makes a thread that has yet to run wait as one that the kernel switched out would. */
void park(struct simulated_thread *thread);

/* scheduler.c */
/* Sets `cpu->next`, and says whether there is a thread to switch to. */
bool choose_next_thread(struct simulation *simulation, struct simulated_cpu *cpu);
/* The three moments of a switch. */
void switch_out(struct simulation *simulation, struct simulated_cpu *cpu);
void switch_to(struct simulated_cpu *cpu);
void switch_in(struct simulation *simulation, struct simulated_cpu *cpu);
/* A system call may replace the process's library or its program, or start a thread or process. */
void maybe_fork(struct simulation *simulation, struct simulated_cpu *cpu);
void maybe_remap(struct simulation *simulation, struct simulated_cpu *cpu);

/* delivery.c: how trace gets into the file, or fails to. */
void maybe_deliver(struct simulation *simulation, struct simulated_cpu *cpu);
void deliver(struct simulation *simulation, struct simulated_cpu *cpu);
void add_sample(struct simulation *simulation, struct simulated_cpu *cpu, struct bytes trace);
