#include "synth/analysis/focus.h"

#include "synth/analysis/activity.h"
#include "synth/functions/name_match.h"
#include "synth/stacks/usual_steps.h"

bool focus_names(const struct focus *focus, const struct function *function)
{
    return function_has_name(focus->functions, function, focus->name);
}

static inline struct function_profile *function_of(const struct frame *frame)
{
    return ((struct activity *)frame->data)->function;
}

static struct function_profile *caller_of(const struct call_stack *stack, const struct frame *frame)
{
    return is_outermost(stack, frame) ? NULL : function_of(frame - 1);
}

static void note_slow_call(struct focus *focus, const struct slow_call *call)
{
    size_t place = focus->slowest_count;

    for (; place > 0; place--) {
        const struct cost *above = &focus->slowest[place - 1].cost;

        if (above->nanoseconds != call->cost.nanoseconds
                ? above->nanoseconds > call->cost.nanoseconds
                : above->instructions >= call->cost.instructions)
            break;
        if (place < SLOW_CALL_COUNT)
            focus->slowest[place] = focus->slowest[place - 1];
    }
    if (place < SLOW_CALL_COUNT)
        focus->slowest[place] = *call;
    focus->slowest_count += focus->slowest_count < SLOW_CALL_COUNT;
}

static void measure_call(struct focus *focus, const struct call_stack *stack,
                         const struct frame *frame)
{
    uint64_t start = call_start(frame).nanoseconds, now = stack->now.nanoseconds;
    uint64_t reading = last_reading(stack), end = reading > now ? reading : now;
    struct slow_call call = {
        .tid = stack->context->tid,
        .first = frame->note < start ? frame->note : start,
        .last = end > start ? end : start,
        .cost = cost_minus(stack->now, call_start(frame)),
        .caller = is_outermost(stack, frame) ? NULL : frame[-1].function,
    };

    /* A coroutine may go on in a thread whose clock is behind. */
    if (now < start)
        call.cost.nanoseconds = 0;
    distribution_add(&focus->nanoseconds, call.cost.nanoseconds);
    distribution_add(&focus->instructions, call.cost.instructions);
    note_slow_call(focus, &call);
}

NEVER_INLINE void enter_near_focus(struct call_stack *stack, struct frame *frame, bool called)
{
    struct activity *activity = frame->data;
    struct function_profile *function = activity->function, *caller = caller_of(stack, frame);
    struct thread_profile *thread = stack->data;

    thread->focus_depth += function->in_focus;
    if (called)
        frame->note = last_reading(stack);
    if (caller && function->in_focus)
        caller->as_caller.calls += called;
    if (caller && caller->in_focus) {
        function->as_callee.calls += called;
        activity->frames_under_focus++;
    }
}

NEVER_INLINE void leave_near_focus(struct focus *focus, struct call_stack *stack,
                                   const struct frame *frame, enum leave_reason why)
{
    struct activity *activity = frame->data;
    struct function_profile *function = activity->function, *caller = caller_of(stack, frame);
    struct thread_profile *thread = stack->data;
    struct cost cost = cost_minus(stack->now, frame->entered);

    if (caller && caller->in_focus && --activity->frames_under_focus == 0)
        function->as_callee.cost = cost_plus(function->as_callee.cost, cost);
    if (!function->in_focus)
        return;
    if (--thread->focus_depth == 0 && caller)
        caller->as_caller.cost = cost_plus(caller->as_caller.cost, cost);
    if (frame->called && (why == LEAVE_RETURNED || why == LEAVE_UNWOUND))
        measure_call(focus, stack, frame);
}

ALWAYS_INLINE bool is_near_focus(const struct call_stack *stack, const struct frame *frame)
{
    return function_of(frame)->in_focus ||
           (!is_outermost(stack, frame) && function_of(frame - 1)->in_focus);
}

ALWAYS_INLINE void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                                 enum enter_reason why)
{
    activity_enter(self, stack, frame, why);
    if (UNLIKELY(is_near_focus(stack, frame)))
        enter_near_focus(stack, frame, why == ENTER_CALLED);
}

ALWAYS_INLINE void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                                 enum leave_reason why)
{
    struct profile *profile = self;

    activity_leave(profile, stack, frame);
    if (UNLIKELY(is_near_focus(stack, frame)))
        leave_near_focus(profile->focus, stack, frame, why);
}

ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct memo *memo)
{
    activity_push(self, stack, frame, memo);
    if (UNLIKELY(is_near_focus(stack, frame)))
        enter_near_focus(stack, frame, frame->called);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame)
{
    observe_leave(self, stack, frame, LEAVE_RETURNED);
}

ALWAYS_INLINE bool observe_visit(void *self, struct call_stack *stack, const struct frame *caller,
                                 const struct memo *memo, struct cost cost)
{
    struct activity *activity = memo->data;

    (void)self;
    if (!activity_is_at_hand(stack, memo) || activity->function->in_focus ||
        function_of(caller)->in_focus)
        return false;
    activity_visit(activity, caller, cost);
    return true;
}

struct call_observer focus_observer(struct profile *profile)
{
    profile->focus->functions = profile->analysis->functions;
    return (struct call_observer){.self = profile,
                                  .enter = observe_enter,
                                  .leave = observe_leave,
                                  .gap = activity_note_gap,
                                  .follow_usual = follow_usual_steps};
}
