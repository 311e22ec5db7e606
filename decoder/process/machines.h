/* The inside of machines and threads. Only this folder includes it. */
#pragma once

#include "decoder/kernel/kernel.h"
#include "decoder/process/machine.h"
#include "decoder/process/thread.h"

#define UPPER_HALF (UINT64_C(1) << 63)

struct thread_state {
    struct thread thread; /* first, so that each converts to the other */
    struct machine *machine;
    const char *comm;
    bool named;
    struct maps *space; /* shared by the threads of a process */
};

/* What a host and its guests share. */
struct world {
    const struct recording *recording; /* may be NULL */
    struct catalog catalog;
    struct maps_pool pool;
    struct spill_arena store; /* threads, their names and their spaces */
    VECTOR(struct thread_state *) threads;
    struct table machines; /* by pid */
    struct maps preloaded; /* what every process starts with */
    struct thread_watcher watcher;
    bool keeps_exited_threads;
};

struct machine {
    struct world *world;
    struct file_owner owner;
    struct kernel kernel;
    struct table threads; /* by tid */
    _Atomic uint64_t kernel_start;
};

static inline struct thread_state *thread_state(struct thread *thread)
{
    return (struct thread_state *)thread;
}

/* Any thread may call these two. */
bool thread_is_in_guest(const struct thread *thread);
uint64_t thread_kernel_start(const struct thread *thread);

void thread_rename(struct thread *thread, const char *comm);
void threads_apply_fork(struct machine *machine, const struct task_record *record, bool copy_maps);
void threads_apply_exit(struct machine *machine, const struct task_record *record);
void process_map(struct machine *machine, const struct mmap_record *record);

/* Adds the machine of that pid to the world. */
struct machine *machine_add(struct world *world, int32_t pid);
/* Adds the guests that the options, or a pack, describe. */
void guests_add_described(struct world *world);
/* The guest that a record in a guest's CPU mode belongs to, or NULL. */
struct machine *guest_of_record(struct machine *host, const struct record *record);
