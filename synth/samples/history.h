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

struct history {
    uint64_t trace_number; /* of the trace that it was built from */
    VECTOR(struct open_call) calls;
    struct last_branch *ring; /* NULL unless branches are kept */
    size_t ring_size, branch_count, next_slot;
};

struct histories {
    struct table by_thread;
    size_t ring_size; /* 0 keeps no branches */
    bool keep_calls;
    bool mispredict_all;
};

void histories_free(struct histories *histories);
/* NULL if nothing is kept for the thread. The idle task has a history on each CPU. */
struct history *history_of(struct histories *histories, const struct thread *thread, int32_t cpu);

void history_note_branch(struct history *history, const struct histories *histories,
                         const struct step *step, uint64_t trace_number);

/* The thread stack's part of that is inline, for loops over many branches. */

static inline void history_push_call(struct history *history, const struct step *step)
{
    /* An interrupt has no instruction, and returns to the one that it came before. */
    uint64_t return_address = step->from + (step->instruction ? step->instruction->length : 0);

    /* Code reads its own IP by calling the next instruction, and never returns from that. */
    if (!step->to || step->to == return_address)
        return;
    if (UNLIKELY(history->calls.count == history->calls.capacity))
        VECTOR_RESERVE(history->calls, 1);
    history->calls.items[history->calls.count++] =
        (struct open_call){return_address, step->flags & BRANCH_TRACE_END};
}

/* longjmp() and exceptions skip frames. If no call returns to the address, it was not traced. */
static inline void history_unwind_to(struct history *history, uint64_t address)
{
    for (size_t depth = history->calls.count; depth; depth--) {
        if (history->calls.items[depth - 1].return_address == address) {
            history->calls.count = depth - 1;
            return;
        }
    }
}

static inline void history_pop_untraced_calls(struct history *history)
{
    while (history->calls.count && VECTOR_LAST(history->calls).ended_trace)
        history->calls.count--;
}

ALWAYS_INLINE void history_update_stack(struct history *history, const struct step *step)
{
    if (step->flags & BRANCH_CALL) {
        history_push_call(history, step);
    } else if (UNLIKELY(step->flags & BRANCH_TRACE_BEGIN)) {
        history_unwind_to(history, step->to);
        history_pop_untraced_calls(history);
    } else if (step->flags & BRANCH_RETURN && step->from) {
        history_unwind_to(history, step->to);
    }
}

/* Whether history_update_stack() is all that the branches of this trace need. */
static inline bool history_needs_only_stack(const struct history *history,
                                            const struct histories *histories,
                                            uint64_t trace_number)
{
    return histories->keep_calls && !history->ring_size && history->trace_number == trace_number;
}

static inline uint32_t history_depth(const struct history *history)
{
    return history ? (uint32_t)history->calls.count : 0;
}

/* In what follows the history may be NULL, and `size` is the most entries wanted. */
struct history_query {
    uint64_t ip, kernel_start;
    size_t size;
    /* The sample came from an interrupt at `ip`, and the trace has run on into its handler. */
    bool late;
    struct arena *arena;
};

void history_callchain(const struct history *history, const struct history_query *query,
                       struct sample_detail *detail);
void history_last_branches(const struct history *history, const struct history_query *query,
                           struct sample_detail *detail);

/* Bits of a last branch's flags. */
enum last_branch_flag {
    LAST_BRANCH_MISPREDICTED = 1 << 0,
    LAST_BRANCH_PREDICTED = 1 << 1,
    LAST_BRANCH_IN_TX = 1 << 2,
    LAST_BRANCH_ABORT = 1 << 3,
};

#define LAST_BRANCH_CYCLES_SHIFT 4
