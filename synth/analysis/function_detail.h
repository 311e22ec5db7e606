/* What `report --function` adds to a profile: a function's latency, callers and callees. */
#pragma once

#include "synth/analysis/counters.h"
#include "synth/analysis/distribution.h"

struct slow_call {
    int32_t tid;
    /* A range for --time that holds the call, by interpolated time and by that of `script`. */
    uint64_t first, last;
    struct cost cost;
    const struct function *caller; /* NULL if unknown */
};

enum {
    SLOW_CALL_COUNT = 10
};

/* The calls of the functions of one name. Only those that the trace holds whole are measured. */
struct function_detail {
    const char *name;
    struct distribution nanoseconds, instructions;
    struct slow_call slowest[SLOW_CALL_COUNT]; /* slowest first */
    size_t slowest_count;
};

/* Whether the frame or its caller is of the detailed function. */
ALWAYS_INLINE bool concerns_detail(const struct call_stack *stack, const struct frame *frame)
{
    return function_of(frame)->is_detailed ||
           (!is_outermost(stack, frame) && function_of(frame - 1)->is_detailed);
}

/* For such a frame. `depth` counts the thread's frames of the detailed function. */
void detail_enter(const struct call_stack *stack, struct frame *frame, uint32_t *depth,
                  bool called);
void detail_leave(struct function_detail *detail, const struct call_stack *stack,
                  const struct frame *frame, uint32_t *depth, enum leave_reason why);
