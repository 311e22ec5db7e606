/* Threads: how they are found, named, forked and ended. */

#include "decoder/process/machines.h"

#include <inttypes.h>

static const struct thread_state *state_of(const struct thread *thread)
{
    return (const struct thread_state *)thread;
}

bool thread_is_in_guest(const struct thread *thread)
{
    return state_of(thread)->machine->owner.pid != HOST_PID;
}

uint64_t thread_kernel_start(const struct thread *thread)
{
    return state_of(thread)->machine->kernel_start;
}

void thread_rename(struct thread *thread, const char *comm)
{
    struct thread_state *state = thread_state(thread);
    struct world *world = state->machine->world;

    state->named = true;
    if (strcmp(state->comm, comm) == 0)
        return;
    state->comm = spill_arena_copy_string(&world->store, comm);
}

static struct thread *new_thread(struct machine *machine, int32_t pid, int32_t tid,
                                 struct maps *space)
{
    struct world *world = machine->world;
    char comm[sizeof(":-2147483648")];

    if (!space) {
        struct maps own = maps_fork(&world->pool, &world->preloaded);

        space = spill_arena_copy(&world->store, &own, sizeof(own));
    }
    snprintf(comm, sizeof(comm), ":%" PRId32, tid);

    struct thread_state first = {
        .thread = {pid, tid, machine->owner.pid == HOST_PID ? 0 : machine->owner.pid,
                   (uint32_t)world->threads.count, false},
        .machine = machine,
        .comm = spill_arena_copy_string(&world->store, comm),
        .space = space,
    };
    struct thread_state *state = spill_arena_copy(&world->store, &first, sizeof(first));

    VECTOR_PUSH(world->threads, state);
    return &state->thread;
}

/* The space of the thread's leader, or NULL if the thread has one of its own. */
static struct maps *leader_space(struct machine *machine, int32_t pid, int32_t tid)
{
    return pid == -1 || pid == tid ? NULL : thread_state(machine_thread(machine, pid, pid))->space;
}

struct thread *machine_find_thread(struct machine *machine, int32_t pid, int32_t tid)
{
    struct thread *thread = table_get(&machine->threads, (uint32_t)tid, 0);

    if (!thread || thread->pid != -1 || pid == -1)
        return thread;
    thread->pid = pid;
    if (pid != tid)
        thread_state(thread)->space = leader_space(machine, pid, tid);
    return thread;
}

struct thread *machine_thread(struct machine *machine, int32_t pid, int32_t tid)
{
    struct thread *thread = machine_find_thread(machine, pid, tid);

    if (!thread) {
        thread = new_thread(machine, pid, tid, leader_space(machine, pid, tid));
        table_put(&machine->threads, (uint32_t)tid, 0, thread);
    }
    return thread;
}

struct thread *machine_idle_thread(struct machine *machine)
{
    struct thread *thread = machine_thread(machine, 0, 0);

    thread_rename(thread, "swapper");
    return thread;
}

size_t machine_thread_count(const struct machine *machine)
{
    return machine->world->threads.count;
}

struct thread *machine_thread_at(const struct machine *machine, size_t index)
{
    return &machine->world->threads.items[index]->thread;
}

struct view thread_view(struct thread *thread)
{
    const struct thread_state *state = thread_state(thread);
    struct maps kernel = machine_kernel_maps(state->machine);

    return (struct view){thread, state->comm, *state->space, kernel};
}

static void forget(struct machine *machine, int32_t tid)
{
    table_remove(&machine->threads, (uint32_t)tid, 0);
}

/* The kernel reuses tids, so a new thread takes the place of any that had its tid. */
static struct thread *replace_thread(struct machine *machine, int32_t pid, int32_t tid)
{
    forget(machine, tid);
    return machine_thread(machine, pid, tid);
}

/* If a thread of another process still has the parent's tid, its EXIT record was lost. */
static struct thread *parent_of(struct machine *machine, const struct task_record *record)
{
    struct thread *holder = machine_thread(machine, record->parent_pid, record->parent_tid);

    return holder->pid == record->parent_pid
               ? holder
               : replace_thread(machine, record->parent_pid, record->parent_tid);
}

void threads_apply_fork(struct machine *machine, const struct task_record *record, bool copy_maps)
{
    const struct thread_state *parent = state_of(parent_of(machine, record));
    struct thread_state *child = thread_state(replace_thread(machine, record->pid, record->tid));
    bool is_new_process = child->thread.pid != parent->thread.pid;

    child->thread.forked = true;
    if (parent->named)
        thread_rename(&child->thread, parent->comm);
    /* The kernel writes no MMAP records for what a process inherits. */
    if (copy_maps && is_new_process && child->space != parent->space)
        *child->space = maps_fork(&machine->world->pool, parent->space);
}

void threads_apply_exit(struct machine *machine, const struct task_record *record)
{
    if (machine_find_thread(machine, record->pid, record->tid) &&
        !machine->world->keeps_exited_threads)
        forget(machine, record->tid);
}
