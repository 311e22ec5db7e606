/*
 * Decides which count each of a thread's instructions goes to. Compared code counts by function.
 * Work in a library counts under the call that led there, and part of it may be allowed to vary or
 * be ignored (tolerance.h).
 */
#pragma once

#include "synth/capture/scope_index.h"

/* One for each frame of the call stack. */
struct counted_frame {
    const struct function_info *function;
    uint64_t *instructions;  /* where its own instructions are added */
    struct run_count *count; /* holds that sum, unless the instructions are ignored */
    struct run_count *call;  /* the call into a library that it runs under, or NULL */
    uint64_t entered;        /* moved on by the length of callees with their own allowance */
    enum work_kind kind;     /* which its callees inherit; never WORK_IGNORE_SELF */
    bool absorbs; /* its callees count as its own, though they are compared: a static libc */
    bool is_in_flow;
    bool met_page_end;
};

/* A zeroed one is at the start of a thread. Its times are counts of the thread's instructions. */
struct attribution {
    VECTOR(struct counted_frame) frames;
    uint64_t now, flow_instructions, left_out;
    struct run_count outside; /* what ran while none of the scope's functions did */
    /*
     * The call into a library that began or was left last, and when. A frame that is entered at
     * just that time continues it, as a function does once its PLT stub has been popped.
     */
    struct run_count *last_call;
    uint64_t last_call_at;
    bool has_arena;
};

enum scope_state {
    SCOPE_INSIDE,
    SCOPE_OUTSIDE,
    SCOPE_INTERRUPTED,
};

/* Compared code goes into a library, with a branch that ends at `when`. */
static inline void attribution_call_out(struct attribution *attribution, struct run_count *call,
                                        uint64_t when)
{
    if (attribution->frames.count && VECTOR_LAST(attribution->frames).absorbs)
        return;
    call->calls++;
    attribution->last_call = call;
    attribution->last_call_at = when;
}

ALWAYS_INLINE void attribution_advance(struct attribution *attribution,
                                       const struct counted_frame *top, uint64_t now)
{
    *top->instructions += now - attribution->now;
    attribution->flow_instructions += top->is_in_flow ? now - attribution->now : 0;
    attribution->now = now;
}

/* Fills in the top frame, which has only its function and its time so far. */
void attribution_begin_frame(struct attribution *attribution, enum scope_state scope_state,
                             bool is_called, bool is_handler);

/* Adds the allowance of a frame that has just been left. */
void attribution_add_allowance(struct attribution *attribution, const struct counted_frame *counted,
                               uint64_t now);

/* Returns whether the frame is part of the flow. */
ALWAYS_INLINE bool attribution_enter(struct attribution *attribution,
                                     const struct function_info *function, uint64_t now,
                                     enum scope_state scope_state, bool is_called, bool is_handler)
{
    if (UNLIKELY(attribution->frames.count == attribution->frames.capacity))
        VECTOR_RESERVE(attribution->frames, 1);

    size_t depth = attribution->frames.count++;
    struct counted_frame *counted = &attribution->frames.items[depth];

    if (depth)
        attribution_advance(attribution, counted - 1, now);
    attribution->now = now;
    *counted =
        (struct counted_frame){.function = function,
                               .entered = now,
                               .is_in_flow = function->is_compared && scope_state == SCOPE_INSIDE};
    if (counted->is_in_flow && function->tolerance.kind == WORK_STEADY && depth &&
        !counted[-1].absorbs) {
        counted->instructions = &function->count->steady;
        function->count->calls += is_called;
    } else {
        attribution_begin_frame(attribution, scope_state, is_called, is_handler);
    }
    return counted->is_in_flow;
}

/* Returns whether the frame was part of the flow. */
ALWAYS_INLINE bool attribution_leave(struct attribution *attribution, uint64_t now)
{
    const struct counted_frame *counted = &attribution->frames.items[--attribution->frames.count];

    attribution_advance(attribution, counted, now);
    if (counted->kind == WORK_VARIABLE && counted->function->tolerance.kind == WORK_VARIABLE &&
        counted->count)
        attribution_add_allowance(attribution, counted, now);
    if (counted->call && attribution->last_call_at != now) {
        attribution->last_call = counted->call;
        attribution->last_call_at = now;
    }
    return counted->is_in_flow;
}
