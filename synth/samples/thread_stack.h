/*
 * Each thread's call stack and last branches as perf keeps them, for call chains, branch stacks
 * and indentation. Profiles use the sounder model in synth/stacks.
 */
#pragma once

#include "decoder/base/hints.h"
#include "decoder/base/table.h"
#include "decoder/base/vector.h"
#include "decoder/process/machine.h"
#include "synth/sink/sample.h"

struct open_call {
    uint64_t return_address;
    bool ended_trace; /* the callee was not traced, so its return will not be seen */
};

struct thread_stack {
    uint64_t trace_number; /* of the trace that it was built from */
    VECTOR(struct open_call) calls;
    struct last_branch *ring; /* NULL unless branches are kept */
    size_t ring_size, branch_count, next_slot;
};

struct thread_stacks {
    struct table by_thread;
    size_t ring_size; /* 0 keeps no branches */
    bool keep_calls;
    bool mispredict_all;
};

void thread_stacks_free(struct thread_stacks *stacks);
/* NULL if nothing is kept for the thread. The idle task has a thread stack on each CPU. */
struct thread_stack *thread_stack_of(struct thread_stacks *stacks, const struct thread *thread,
                                     int32_t cpu);

void thread_stack_note_branch(struct thread_stack *stack, const struct thread_stacks *stacks,
                              const struct step *step, uint64_t trace_number);

/* The two parts of that, for loops over many branches of the trace that the stack was built from.
 */

void thread_stack_add_last_branches(struct thread_stack *stack, const struct thread_stacks *stacks,
                                    const struct step *steps, size_t count);

static inline void thread_stack_push_call(struct thread_stack *stack, const struct step *step)
{
    /* An interrupt has no instruction, and returns to the one that it came before. */
    uint64_t return_address = step->from + (step->instruction ? step->instruction->length : 0);

    /* Code reads its own IP by calling the next instruction, and never returns from that. */
    if (!step->to || step->to == return_address)
        return;
    if (UNLIKELY(stack->calls.count == stack->calls.capacity))
        VECTOR_RESERVE(stack->calls, 1);
    stack->calls.items[stack->calls.count++] =
        (struct open_call){return_address, step->flags & BRANCH_TRACE_END};
}

/* longjmp() and exceptions skip frames. If no call returns to the address, it was not traced. */
static inline void thread_stack_unwind_to(struct thread_stack *stack, uint64_t address)
{
    for (size_t depth = stack->calls.count; depth; depth--) {
        if (stack->calls.items[depth - 1].return_address == address) {
            stack->calls.count = depth - 1;
            return;
        }
    }
}

static inline void thread_stack_pop_untraced_calls(struct thread_stack *stack)
{
    while (stack->calls.count && VECTOR_LAST(stack->calls).ended_trace)
        stack->calls.count--;
}

ALWAYS_INLINE void thread_stack_update_calls(struct thread_stack *stack, const struct step *step)
{
    if (step->flags & BRANCH_CALL) {
        thread_stack_push_call(stack, step);
    } else if (UNLIKELY(step->flags & BRANCH_TRACE_BEGIN)) {
        thread_stack_unwind_to(stack, step->to);
        thread_stack_pop_untraced_calls(stack);
    } else if (step->flags & BRANCH_RETURN && step->from) {
        thread_stack_unwind_to(stack, step->to);
    }
}

static inline uint32_t thread_stack_depth(const struct thread_stack *stack)
{
    return stack ? (uint32_t)stack->calls.count : 0;
}

/* In what follows the thread stack may be NULL, and `size` is the most entries wanted. */
struct thread_stack_query {
    uint64_t ip, kernel_start;
    size_t size;
    /* The sample came from an interrupt at `ip`, and the trace has run on into its handler. */
    bool late;
    struct arena *arena;
};

void thread_stack_callchain(const struct thread_stack *stack,
                            const struct thread_stack_query *query, struct sample_detail *detail);
void thread_stack_last_branches(const struct thread_stack *stack,
                                const struct thread_stack_query *query,
                                struct sample_detail *detail);

/* Bits of a last branch's flags. */
enum last_branch_flag {
    LAST_BRANCH_MISPREDICTED = 1 << 0,
    LAST_BRANCH_PREDICTED = 1 << 1,
    LAST_BRANCH_IN_TX = 1 << 2,
    LAST_BRANCH_ABORT = 1 << 3,
};

#define LAST_BRANCH_CYCLES_SHIFT 4
