#include "synth/analysis/focus.h"

#include "synth/analysis/activity.h"
#include "synth/functions/name_match.h"
#include "synth/stacks/fast_path.h"

bool detail_names(const struct function_detail *detail, const struct function *function)
{
    return function_has_name(detail->functions, function, detail->name);
}

static inline struct function_profile *function_of(const struct frame *frame)
{
    return ((struct activity *)frame->data)->function;
}

static struct function_profile *caller_of(const struct call_stack *stack, const struct frame *frame)
{
    return is_outermost(stack, frame) ? NULL : function_of(frame - 1);
}

static void note_slow_call(struct function_detail *detail, const struct slow_call *call)
{
    size_t place = detail->slowest_count;

    for (; place > 0; place--) {
        const struct cost *above = &detail->slowest[place - 1].cost;

        if (above->nanoseconds != call->cost.nanoseconds
                ? above->nanoseconds > call->cost.nanoseconds
                : above->instructions >= call->cost.instructions)
            break;
        if (place < SLOW_CALL_COUNT)
            detail->slowest[place] = detail->slowest[place - 1];
    }
    if (place < SLOW_CALL_COUNT)
        detail->slowest[place] = *call;
    detail->slowest_count += detail->slowest_count < SLOW_CALL_COUNT;
}

static void measure_call(struct function_detail *detail, const struct call_stack *stack,
                         const struct frame *frame)
{
    uint64_t start = call_start(frame).nanoseconds, now = stack->now.nanoseconds;
    uint64_t reading = last_update_time(stack), end = reading > now ? reading : now;
    struct slow_call call = {
        .tid = stack->context->tid,
        .first = frame->observer_value < start ? frame->observer_value : start,
        .last = end > start ? end : start,
        .cost = cost_minus(stack->now, call_start(frame)),
        .caller = is_outermost(stack, frame) ? NULL : frame[-1].function,
    };

    /* A coroutine may go on in a thread whose clock is behind. */
    if (now < start)
        call.cost.nanoseconds = 0;
    distribution_add(&detail->nanoseconds, call.cost.nanoseconds);
    distribution_add(&detail->instructions, call.cost.instructions);
    note_slow_call(detail, &call);
}

NEVER_INLINE void enter_near_detail(struct call_stack *stack, struct frame *frame, bool called)
{
    struct activity *activity = frame->data;
    struct function_profile *function = activity->function, *caller = caller_of(stack, frame);
    struct thread_profile *thread = stack->data;

    thread->detail_depth += function->is_detailed;
    if (called)
        frame->observer_value = last_update_time(stack);
    if (caller && function->is_detailed)
        caller->as_caller.calls += called;
    if (caller && caller->is_detailed) {
        function->as_callee.calls += called;
        activity->frames_under_detail++;
    }
}

NEVER_INLINE void leave_near_detail(struct function_detail *detail, struct call_stack *stack,
                                    const struct frame *frame, enum leave_reason why)
{
    struct activity *activity = frame->data;
    struct function_profile *function = activity->function, *caller = caller_of(stack, frame);
    struct thread_profile *thread = stack->data;
    struct cost cost = cost_minus(stack->now, frame->entered);

    if (caller && caller->is_detailed && --activity->frames_under_detail == 0)
        function->as_callee.cost = cost_plus(function->as_callee.cost, cost);
    if (!function->is_detailed)
        return;
    if (--thread->detail_depth == 0 && caller)
        caller->as_caller.cost = cost_plus(caller->as_caller.cost, cost);
    if (frame->called && (why == LEAVE_RETURNED || why == LEAVE_UNWOUND))
        measure_call(detail, stack, frame);
}

ALWAYS_INLINE bool is_near_detail(const struct call_stack *stack, const struct frame *frame)
{
    return function_of(frame)->is_detailed ||
           (!is_outermost(stack, frame) && function_of(frame - 1)->is_detailed);
}

ALWAYS_INLINE void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                                 enum enter_reason why)
{
    activity_enter(self, stack, frame, why);
    if (UNLIKELY(is_near_detail(stack, frame)))
        enter_near_detail(stack, frame, why == ENTER_CALLED);
}

ALWAYS_INLINE void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                                 enum leave_reason why)
{
    struct profile *profile = self;

    activity_leave(profile, stack, frame);
    if (UNLIKELY(is_near_detail(stack, frame)))
        leave_near_detail(profile->detail, stack, frame, why);
}

ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct observer_cache *cache)
{
    activity_push(self, stack, frame, cache);
    if (UNLIKELY(is_near_detail(stack, frame)))
        enter_near_detail(stack, frame, frame->called);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame)
{
    observe_leave(self, stack, frame, LEAVE_RETURNED);
}

ALWAYS_INLINE bool observe_leaf_call(void *self, struct call_stack *stack,
                                     const struct frame *caller, const struct observer_cache *cache,
                                     struct cost cost)
{
    struct activity *activity = cache->data;

    (void)self;
    if (!activity_is_at_hand(stack, cache) || activity->function->is_detailed ||
        function_of(caller)->is_detailed)
        return false;
    activity_visit(activity, caller, cost);
    return true;
}

struct call_observer detail_observer(struct profile *profile)
{
    profile->detail->functions = profile->analysis->functions;
    return (struct call_observer){.self = profile,
                                  .enter = observe_enter,
                                  .leave = observe_leave,
                                  .gap = activity_note_gap,
                                  .follow_fast = follow_fast_path};
}
