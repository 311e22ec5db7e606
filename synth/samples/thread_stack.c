#include "synth/samples/thread_stack.h"

#include <linux/perf_event.h>

void thread_stacks_free(struct thread_stacks *stacks)
{
    TABLE_EACH (entry, &stacks->by_thread) {
        struct thread_stack *stack = entry->value;

        VECTOR_FREE(stack->calls);
        free(stack->ring);
        free(stack);
    }
    table_free(&stacks->by_thread);
}

struct thread_stack *thread_stack_of(struct thread_stacks *stacks, const struct thread *thread,
                                     int32_t cpu)
{
    bool idle = thread && !thread->pid && !thread->tid;

    /* perf keeps the idle task's last branches only along with its calls. */
    if (!thread || (!stacks->keep_calls && (idle || !stacks->ring_size)))
        return NULL;

    uint64_t subkey = idle && cpu > 0 ? (uint64_t)cpu : 0;
    struct thread_stack *stack = table_get(&stacks->by_thread, thread->index, subkey);

    if (!stack) {
        stack = NEW(struct thread_stack);
        stack->ring_size = stacks->ring_size;
        table_put(&stacks->by_thread, thread->index, subkey, stack);
    }
    return stack;
}

/*
 * A new number means that branches were missed: the trace had a gap, or the thread has moved to
 * another CPU. As in perf, what was built from a trace without a number is kept.
 */
static void change_trace(struct thread_stack *stack, uint64_t trace_number)
{
    if (stack->trace_number)
        stack->calls.count = stack->branch_count = 0;
    stack->trace_number = trace_number;
}

/* PT does not say whether a branch was predicted, though intel-pt.mispred-all can say none was. */
static uint64_t last_branch_flags(const struct step *step, bool mispredict_all)
{
    return (step->flags & BRANCH_IN_TX ? LAST_BRANCH_IN_TX : 0U) |
           (step->flags & BRANCH_TX_ABORT ? LAST_BRANCH_ABORT : 0U) |
           (mispredict_all ? LAST_BRANCH_MISPREDICTED : 0U);
}

void thread_stack_add_last_branches(struct thread_stack *stack, const struct thread_stacks *stacks,
                                    const struct step *steps, size_t count)
{
    size_t size = stack->ring_size, slot = stack->next_slot;
    bool mispredict_all = stacks->mispredict_all;

    if (!stack->ring)
        stack->ring = allocate(size, sizeof(*stack->ring));

    struct last_branch *ring = stack->ring;

    /* Any earlier ones would be overwritten. */
    for (size_t index = count > size ? count - size : 0; index < count; index++) {
        const struct step *step = &steps[index];

        ring[slot] =
            (struct last_branch){step->from, step->to, last_branch_flags(step, mispredict_all)};
        slot = slot + 1 == size ? 0 : slot + 1;
    }
    stack->next_slot = slot;
    stack->branch_count = stack->branch_count + count < size ? stack->branch_count + count : size;
}

void thread_stack_note_branch(struct thread_stack *stack, const struct thread_stacks *stacks,
                              const struct step *step, uint64_t trace_number)
{
    if (stack->trace_number != trace_number)
        change_trace(stack, trace_number);
    if (stack->ring_size)
        thread_stack_add_last_branches(stack, stacks, step, 1);
    if (stacks->keep_calls)
        thread_stack_update_calls(stack, step);
}

static bool in_kernel(const struct thread_stack_query *query, uint64_t address)
{
    return address >= query->kernel_start;
}

static size_t limit_to_size(const struct thread_stack_query *query, size_t count)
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
static inline bool extend_callchain(struct callchain *chain, const struct thread_stack_query *query,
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
static size_t depth_at_interrupt(const struct thread_stack *stack,
                                 const struct thread_stack_query *query)
{
    size_t depth = thread_stack_depth(stack);

    for (; depth; depth--) {
        uint64_t address = stack->calls.items[depth - 1].return_address;

        if (address == query->ip || !in_kernel(query, address))
            break;
    }
    return depth;
}

void thread_stack_callchain(const struct thread_stack *stack,
                            const struct thread_stack_query *query, struct sample_detail *detail)
{
    size_t depth = query->late ? depth_at_interrupt(stack, query) : thread_stack_depth(stack);
    /* At worst the IP and every return address have a marker each. */
    size_t capacity = limit_to_size(query, 2 * (depth + 1));
    struct callchain chain = {.entries = arena_allocate(query->arena, capacity * sizeof(uint64_t)),
                              .capacity = capacity};
    /* The address that an interrupt returns to stands for the sample's IP. */
    bool ip_is_on_stack = query->late && depth;
    bool has_room = ip_is_on_stack || extend_callchain(&chain, query, query->ip);

    while (has_room && depth)
        has_room = extend_callchain(&chain, query, stack->calls.items[--depth].return_address);
    detail->callchain = chain.entries;
    detail->callchain_count = chain.count;
}

static size_t branches_kept(const struct thread_stack *stack)
{
    return stack ? stack->branch_count : 0;
}

/* The newest branch has the age 0. */
static const struct last_branch *branch_of_age(const struct thread_stack *stack, size_t age)
{
    size_t end = stack->next_slot + (age < stack->next_slot ? 0 : stack->ring_size);

    return &stack->ring[end - 1 - age];
}

/* Whether the branch cannot belong to the handler of the interrupt that made the sample. */
static bool precedes_handler(const struct thread_stack *stack,
                             const struct thread_stack_query *query, size_t age)
{
    const struct last_branch *branch = branch_of_age(stack, age);

    /* A target of 0 is no user address: it says that tracing stopped. */
    if (branch->to && !in_kernel(query, branch->to))
        return true;
    if (!in_kernel(query, query->ip))
        return false;
    /* A sample in the kernel came after the kernel was entered, or tracing began. */
    if (!in_kernel(query, branch->from))
        return true;
    /* Code runs straight from one branch to the next, so it may have passed the sample's IP. */
    return age && branch->to <= query->ip && query->ip <= branch_of_age(stack, age - 1)->from;
}

static size_t branches_since_interrupt(const struct thread_stack *stack,
                                       const struct thread_stack_query *query)
{
    size_t age = 0;

    while (age < branches_kept(stack) && !precedes_handler(stack, query, age))
        age++;
    return age;
}

void thread_stack_last_branches(const struct thread_stack *stack,
                                const struct thread_stack_query *query,
                                struct sample_detail *detail)
{
    size_t skipped = query->late ? branches_since_interrupt(stack, query) : 0;
    size_t count = limit_to_size(query, branches_kept(stack) - skipped);
    struct last_branch *branches = arena_allocate(query->arena, count * sizeof(*branches));

    for (size_t index = 0; index < count; index++)
        branches[index] = *branch_of_age(stack, skipped + index);
    detail->last_branches = branches;
    detail->last_branch_count = count;
}
