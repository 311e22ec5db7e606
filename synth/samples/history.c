#include "synth/samples/history.h"

#include <linux/perf_event.h>

void histories_free(struct histories *histories)
{
    TABLE_EACH (entry, &histories->by_thread) {
        struct history *history = entry->value;

        VECTOR_FREE(history->calls);
        free(history->ring);
        free(history);
    }
    table_free(&histories->by_thread);
}

struct history *history_of(struct histories *histories, const struct thread *thread, int32_t cpu)
{
    bool idle = thread && !thread->pid && !thread->tid;

    /* perf keeps the idle task's last branches only along with its calls. */
    if (!thread || (!histories->keep_calls && (idle || !histories->ring_size)))
        return NULL;

    uint64_t subkey = idle && cpu > 0 ? (uint64_t)cpu : 0;
    struct history *history = table_get(&histories->by_thread, thread->index, subkey);

    if (!history) {
        history = NEW(struct history);
        history->ring_size = histories->ring_size;
        table_put(&histories->by_thread, thread->index, subkey, history);
    }
    return history;
}

/*
 * A new number means that branches were missed: the trace had a gap, or the thread has moved to
 * another CPU. As in perf, what was built from a trace without a number is kept.
 */
static void change_trace(struct history *history, uint64_t trace_number)
{
    if (history->trace_number)
        history->calls.count = history->branch_count = 0;
    history->trace_number = trace_number;
}

/* PT does not say whether a branch was predicted, though intel-pt.mispred-all can say none was. */
static uint64_t last_branch_flags(const struct step *step, bool mispredict_all)
{
    return (step->flags & BRANCH_IN_TX ? LAST_BRANCH_IN_TX : 0U) |
           (step->flags & BRANCH_TX_ABORT ? LAST_BRANCH_ABORT : 0U) |
           (mispredict_all ? LAST_BRANCH_MISPREDICTED : 0U);
}

static void add_last_branch(struct history *history, const struct step *step, bool mispredict_all)
{
    if (!history->ring)
        history->ring = allocate(history->ring_size, sizeof(*history->ring));
    history->ring[history->next_slot++] =
        (struct last_branch){step->from, step->to, last_branch_flags(step, mispredict_all)};
    if (history->next_slot == history->ring_size)
        history->next_slot = 0;
    if (history->branch_count < history->ring_size)
        history->branch_count++;
}

void history_note_branch(struct history *history, const struct histories *histories,
                         const struct step *step, uint64_t trace_number)
{
    if (history->trace_number != trace_number)
        change_trace(history, trace_number);
    if (history->ring_size)
        add_last_branch(history, step, histories->mispredict_all);
    if (histories->keep_calls)
        history_update_stack(history, step);
}

static bool in_kernel(const struct history_query *query, uint64_t address)
{
    return address >= query->kernel_start;
}

static size_t limit_to_size(const struct history_query *query, size_t count)
{
    return count < query->size ? count : query->size;
}

/* A call chain that is being built. */
struct callchain {
    uint64_t *entries;
    size_t count, capacity;
    uint64_t context; /* the last marker, or 0 before the first */
};

/* A marker precedes each run of user or kernel addresses. False if there is no room. */
static inline bool extend_callchain(struct callchain *chain, const struct history_query *query,
                                    uint64_t address)
{
    uint64_t context = in_kernel(query, address) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    bool needs_marker = context != chain->context;

    if (chain->count + needs_marker >= chain->capacity)
        return false;
    if (needs_marker)
        chain->entries[chain->count++] = chain->context = context;
    chain->entries[chain->count++] = address;
    return true;
}

/*
 * The depth of the stack without the calls of the interrupt's handler, or 0 if nothing else is
 * on it. The interrupt itself counts as a call, which returns to the sample's IP. A handler is
 * kernel code, so a return to user space cannot be one of its own.
 */
static size_t depth_at_interrupt(const struct history *history, const struct history_query *query)
{
    size_t depth = history_depth(history);

    for (; depth; depth--) {
        uint64_t address = history->calls.items[depth - 1].return_address;

        if (address == query->ip || !in_kernel(query, address))
            break;
    }
    return depth;
}

void history_callchain(const struct history *history, const struct history_query *query,
                       struct sample_detail *detail)
{
    size_t depth = query->late ? depth_at_interrupt(history, query) : history_depth(history);
    /* At worst the IP and every return address have a marker each. */
    size_t capacity = limit_to_size(query, 2 * (depth + 1));
    struct callchain chain = {.entries = arena_allocate(query->arena, capacity * sizeof(uint64_t)),
                              .capacity = capacity};
    /* The address that an interrupt returns to stands for the sample's IP. */
    bool ip_is_on_stack = query->late && depth;
    bool has_room = ip_is_on_stack || extend_callchain(&chain, query, query->ip);

    while (has_room && depth)
        has_room = extend_callchain(&chain, query, history->calls.items[--depth].return_address);
    detail->callchain = chain.entries;
    detail->callchain_count = chain.count;
}

static size_t branches_kept(const struct history *history)
{
    return history ? history->branch_count : 0;
}

/* The newest branch has the age 0. */
static const struct last_branch *branch_of_age(const struct history *history, size_t age)
{
    size_t end = history->next_slot + (age < history->next_slot ? 0 : history->ring_size);

    return &history->ring[end - 1 - age];
}

/* Whether the branch cannot belong to the handler of the interrupt that made the sample. */
static bool precedes_handler(const struct history *history, const struct history_query *query,
                             size_t age)
{
    const struct last_branch *branch = branch_of_age(history, age);

    /* A target of 0 is no user address: it says that tracing stopped. */
    if (branch->to && !in_kernel(query, branch->to))
        return true;
    if (!in_kernel(query, query->ip))
        return false;
    /* A sample in the kernel came after the kernel was entered, or tracing began. */
    if (!in_kernel(query, branch->from))
        return true;
    /* Code runs straight from one branch to the next, so it may have passed the sample's IP. */
    return age && branch->to <= query->ip && query->ip <= branch_of_age(history, age - 1)->from;
}

static size_t branches_since_interrupt(const struct history *history,
                                       const struct history_query *query)
{
    size_t age = 0;

    while (age < branches_kept(history) && !precedes_handler(history, query, age))
        age++;
    return age;
}

void history_last_branches(const struct history *history, const struct history_query *query,
                           struct sample_detail *detail)
{
    size_t skipped = query->late ? branches_since_interrupt(history, query) : 0;
    size_t count = limit_to_size(query, branches_kept(history) - skipped);
    struct last_branch *branches = arena_allocate(query->arena, count * sizeof(*branches));

    for (size_t index = 0; index < count; index++)
        branches[index] = *branch_of_age(history, skipped + index);
    detail->last_branches = branches;
    detail->last_branch_count = count;
}
