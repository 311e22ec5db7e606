#include "cmd/record/collector.h"

#include "cmd/record/follower.h"
#include "decoder/files/host_file.h"

#include <stddef.h>

enum {
    AUX_BUFFER_BYTES = 256 << 10
};

/* Outlives its first thread, whose EXIT would otherwise take the process's maps away too soon. */
struct process {
    int32_t pid, parent_pid;
    uint64_t end_cycles;
};

struct thread {
    struct follower follower;
    struct task_id task;
    struct trace_queue queue;
    char *exec_path;           /* of the last exec */
    uint64_t exec_resumptions; /* the exec has failed if the thread resumed after it */
};

struct collector {
    struct channel *channel;
    struct perf_file *file;
    struct encoder_options options;
    struct collection collection;
    int32_t first_pid;
    struct address_range program;
    struct table processes; /* by pid */
    struct thread *threads[CHANNEL_SLOTS];
};

struct collector *collector_new(struct channel *channel, struct perf_file *file,
                                struct encoder_options options)
{
    struct collector *collector = NEW(struct collector);

    collector->channel = channel;
    collector->file = file;
    collector->options = options;
    return collector;
}

static void end_process(struct collector *collector, struct process *process)
{
    perf_file_add_exit(collector->file, (struct task_id){process->pid, process->pid},
                       process->parent_pid, process->end_cycles);
    free(process);
}

static struct thread *begin_thread(struct collector *collector, const struct slot *slot)
{
    struct thread *thread = NEW(struct thread);
    struct process *process = table_get(&collector->processes, (uint32_t)slot->pid, 0);

    /* The kernel has given the id of a process that ended to a new one. */
    if (process && slot->tid == slot->pid && process->end_cycles) {
        end_process(collector, process);
        process = NULL;
    }
    if (!process) {
        process = NEW(struct process);
        *process = (struct process){.pid = slot->pid, .parent_pid = slot->parent_pid};
        table_put(&collector->processes, (uint32_t)slot->pid, 0, process);
    }
    if (!collector->first_pid)
        collector->first_pid = slot->pid;
    thread->follower.program = &collector->program;
    thread->follower.encoder.options = collector->options;
    thread->task = (struct task_id){slot->pid, slot->tid};
    thread->queue = perf_file_add_queue(collector->file, thread->task);
    collector->collection.threads++;
    return thread;
}

static bool has_called_exec(const struct thread *thread)
{
    return thread->exec_path && thread->exec_resumptions == thread->follower.resumptions;
}

/* The path counts from the thread's own folder or descriptors, so a doubtful one passes too. */
static bool may_name_program(const struct collector *collector, const char *path)
{
    const char *program = collector->channel->program;

    return !*path || starts_with(path, "/proc/") || is_same_file(path, program) ||
           strcmp(path_last_part(path), path_last_part(program)) == 0;
}

static void report_exec(struct collector *collector, const struct thread *thread)
{
    collector->collection.lacks_own_code |=
        thread->task.pid == collector->first_pid || may_name_program(collector, thread->exec_path);
    if (collector->collection.execs++ < EXECS_NAMED)
        warn_user("process %d called exec to run %s, which emulation cannot follow: its trace "
                  "ends there",
                  thread->task.pid, thread->exec_path);
}

static void end_thread(struct collector *collector, struct thread *thread,
                       struct block_position position)
{
    struct follower *follower = &thread->follower;
    struct process *process = table_get(&collector->processes, (uint32_t)thread->task.pid, 0);

    follower_finish(follower, position);
    if (follower->first_cycles)
        perf_file_add_trace_start(collector->file, thread->task,
                                  follower->first_cycles - KERNEL_STEP_CYCLES / 2);
    perf_file_add_trace(collector->file, &thread->queue, &follower->encoder);

    uint64_t cycles = follower->encoder.now + 2 * KERNEL_STEP_CYCLES;

    if (thread->task.tid != thread->task.pid)
        perf_file_add_exit(collector->file, thread->task, process->parent_pid, cycles);
    if (process->end_cycles <= cycles)
        process->end_cycles = cycles + KERNEL_STEP_CYCLES;
    if (has_called_exec(thread))
        report_exec(collector, thread);
    collector->collection.instructions += follower->instructions;
    collector->collection.untraced_instructions += follower->untraced_instructions;
    collector->collection.lacks_own_code |= follower->missed_program;
    VECTOR_FREE(follower->encoder.packets);
    free(thread->exec_path);
    free(thread);
}

static void note_mapping(struct collector *collector, const struct message *mapping)
{
    struct address_range *program = &collector->program;

    if (strcmp(mapping->text, collector->channel->program) != 0)
        return;
    if (!program->end || mapping->start < program->start)
        program->start = mapping->start;
    if (mapping->start + mapping->size > program->end)
        program->end = mapping->start + mapping->size;
}

/* Returns the cursor after the message. */
static uint64_t take_message(struct collector *collector, struct thread *thread,
                             const struct entry *ring, uint64_t cursor)
{
    uint64_t size = ring[cursor++ % RING_ENTRIES].value;
    union {
        struct message message;
        struct entry entries[sizeof(struct message) / sizeof(struct entry) + 1];
    } copy = {0};

    for (size_t index = 0; index * sizeof(struct entry) < size && index < COUNT_OF(copy.entries);
         index++)
        copy.entries[index] = ring[cursor++ % RING_ENTRIES];
    copy.message.text[PATH_MAX - 1] = '\0';
    if (copy.message.kind == MESSAGE_MAPPING)
        note_mapping(collector, &copy.message);
    if (copy.message.kind == MESSAGE_EXEC) {
        free(thread->exec_path);
        thread->exec_path = copy_string(copy.message.text);
        thread->exec_resumptions = thread->follower.resumptions;
    } else {
        perf_file_add_message(collector->file, thread->task, &copy.message);
    }
    return cursor;
}

static void drain(struct collector *collector, uint32_t index)
{
    struct slot *slot = &collector->channel->slots[index];
    const struct entry *ring = collector->channel->rings[index];
    struct thread *thread = collector->threads[index];
    uint64_t head = slot->head;

    for (uint64_t cursor = slot->tail; cursor < head;) {
        size_t start = cursor % RING_ENTRIES;
        size_t count = head - cursor < RING_ENTRIES - start ? head - cursor : RING_ENTRIES - start;
        size_t taken = follower_take(&thread->follower, ring + start, count);

        cursor += taken;
        if (taken < count)
            cursor = take_message(collector, thread, ring, cursor);
    }
    slot->tail = head;
    if (atomic_exchange(&slot->wants_room, false))
        sem_post(&slot->room);
    if (thread->follower.encoder.packets.count >= AUX_BUFFER_BYTES)
        perf_file_add_trace(collector->file, &thread->queue, &thread->follower.encoder);
}

void collector_poll(struct collector *collector)
{
    uint32_t used = collector->channel->slots_used;

    /* All new threads come first: a process's first thread is known before any other ends. */
    for (uint32_t index = 0; index < used; index++)
        if (!collector->threads[index] && collector->channel->slots[index].state == SLOT_OPEN)
            collector->threads[index] = begin_thread(collector, &collector->channel->slots[index]);
    for (uint32_t index = 0; index < used; index++) {
        struct slot *slot = &collector->channel->slots[index];

        if (!collector->threads[index])
            continue;

        bool ended = life_has_ended(&slot->life);

        drain(collector, index);
        if (ended) {
            end_thread(collector, collector->threads[index], position_unpack(slot->position));
            collector->threads[index] = NULL;
            slot->state = SLOT_FREE;
        }
    }
}

struct collection collector_finish(struct collector *collector)
{
    collector->channel->closed = true;
    collector_poll(collector);
    for (uint32_t index = 0; index < CHANNEL_SLOTS; index++) {
        struct thread *thread = collector->threads[index];

        if (thread) {
            collector->collection.threads_cut_off += !has_called_exec(thread);
            end_thread(collector, thread, (struct block_position){0});
        }
    }
    TABLE_EACH (entry, &collector->processes)
        end_process(collector, entry->value);
    table_free(&collector->processes);

    struct collection collection = collector->collection;

    free(collector);
    return collection;
}
