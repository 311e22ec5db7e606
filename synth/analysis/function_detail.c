#include "synth/analysis/function_detail.h"

#include "synth/stacks/call_model.h"

static struct function_profile *caller_of(const struct call_stack *stack, const struct frame *frame)
{
    return is_outermost(stack, frame) ? NULL : function_of(frame - 1);
}

static void note_slow_call(struct function_detail *detail, const struct slow_call *call)
{
    size_t rank = detail->slowest_count;

    for (; rank > 0; rank--) {
        const struct cost *above = &detail->slowest[rank - 1].cost;

        if (above->nanoseconds != call->cost.nanoseconds
                ? above->nanoseconds > call->cost.nanoseconds
                : above->instructions >= call->cost.instructions)
            break;
        if (rank < SLOW_CALL_COUNT)
            detail->slowest[rank] = detail->slowest[rank - 1];
    }
    if (rank < SLOW_CALL_COUNT)
        detail->slowest[rank] = *call;
    detail->slowest_count += detail->slowest_count < SLOW_CALL_COUNT;
}

static void measure_call(struct function_detail *detail, const struct call_stack *stack,
                         const struct frame *frame)
{
    uint64_t start = call_start(frame).nanoseconds, now = stack->now.nanoseconds;
    uint64_t update = last_update_time(stack), end = update > now ? update : now;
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

void detail_enter(const struct call_stack *stack, struct frame *frame, uint32_t *depth, bool called)
{
    struct counters *counters = frame->data;
    struct function_profile *function = counters->function, *caller = caller_of(stack, frame);

    *depth += function->is_detailed;
    if (called)
        frame->observer_value = last_update_time(stack);
    if (caller && function->is_detailed)
        caller->as_caller.calls += called;
    if (caller && caller->is_detailed) {
        function->as_callee.calls += called;
        counters->frames_under_detail++;
    }
}

void detail_leave(struct function_detail *detail, const struct call_stack *stack,
                  const struct frame *frame, uint32_t *depth, enum leave_reason why)
{
    struct counters *counters = frame->data;
    struct function_profile *function = counters->function, *caller = caller_of(stack, frame);
    struct cost cost = cost_minus(stack->now, frame->entered);

    if (caller && caller->is_detailed && --counters->frames_under_detail == 0)
        function->as_callee.cost = cost_plus(function->as_callee.cost, cost);
    if (!function->is_detailed)
        return;
    if (--*depth == 0 && caller)
        caller->as_caller.cost = cost_plus(caller->as_caller.cost, cost);
    if (frame->called && (why == LEAVE_RETURNED || why == LEAVE_UNWOUND))
        measure_call(detail, stack, frame);
}
