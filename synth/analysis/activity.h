/* Inside a profile: counts calls and costs as frames are entered and left. */
#pragma once

#include "decoder/base/hints.h"
#include "synth/analysis/profile.h"
#include "synth/stacks/frames.h"

/*
 * One function on one thread, where its total can be counted once. Each frame points to one. Its
 * counts join the function's when it is dropped.
 */
struct activity {
    /* What every call touches fills one cache line. */
    _Alignas(CACHE_LINE) struct cost outermost; /* in its frames that have no other of it below */
    uint64_t calls;
    struct cost in_callees;
    uint32_t frames, frames_under_detail;
    struct cost recursive; /* in the rest of its frames */
    uint64_t segment;      /* in which it was last entered */
    /* The total as this stretch began, should the function turn out to be under all of it. */
    struct cost total_before;
    struct function_profile *function;
};

void activity_enter(struct profile *profile, struct call_stack *stack, struct frame *frame,
                    enum enter_reason why);
void activity_leave_outermost(struct profile *profile, struct call_stack *stack,
                              const struct frame *frame);
void activity_note_gap(void *self, struct call_stack *stack, const struct trace_gap *gap);
/* Drops the activities that no frame points to. No memo may be used again. */
void activity_forget_idle(struct profile *profile);

ALWAYS_INLINE bool activity_is_at_hand(const struct call_stack *stack,
                                       const struct observer_cache *cache)
{
    return cache->key == stack->segment;
}

/* The same as activity_enter(), for a frame on the short way. */
ALWAYS_INLINE void activity_push(struct profile *profile, struct call_stack *stack,
                                 struct frame *frame, struct observer_cache *cache)
{
    struct activity *activity = cache->data;

    if (UNLIKELY(!activity_is_at_hand(stack, cache))) {
        activity_enter(profile, stack, frame, enter_reason_of(frame));
        *cache = (struct observer_cache){frame->data, stack->segment};
        return;
    }
    frame->data = activity;
    activity->frames++;
    activity->calls += frame->called;
}

/* For a call that is over, and so is not among the `frames`. */
ALWAYS_INLINE void activity_spend(struct activity *activity, struct cost cost)
{
    if (HARDLY_EVER(activity->frames))
        activity->recursive = cost_plus(activity->recursive, cost);
    else
        activity->outermost = cost_plus(activity->outermost, cost);
}

ALWAYS_INLINE void activity_spend_below(const struct frame *caller, struct cost cost)
{
    struct activity *activity = caller->data;

    activity->in_callees = cost_plus(activity->in_callees, cost);
}

ALWAYS_INLINE void activity_leave(struct profile *profile, struct call_stack *stack,
                                  const struct frame *frame)
{
    struct activity *activity = frame->data;
    struct cost cost = cost_minus(stack->now, frame->entered);

    activity->frames--;
    activity_spend(activity, cost);
    if (UNLIKELY(is_outermost(stack, frame)))
        activity_leave_outermost(profile, stack, frame);
    else
        activity_spend_below(frame - 1, cost);
}

/* A whole call that had no frame. */
ALWAYS_INLINE void activity_visit(struct activity *activity, const struct frame *caller,
                                  struct cost cost)
{
    activity->calls++;
    activity_spend(activity, cost);
    activity_spend_below(caller, cost);
}
