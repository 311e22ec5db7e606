/* The loop of fast_path.h, for an observer that also takes runs of inlined code. */
#pragma once

#include "synth/frames/inlined_code.h"
#include "synth/stacks/fast_path.h"

/* The observer's `run_inlined`. The file that includes this header defines it. */
ALWAYS_INLINE void observe_inlined(void *self, struct call_stack *stack, struct frame *top,
                                   struct inlined_run *run, uint64_t start, struct cost cost);

NEVER_INLINE void tell_any_run(struct call_stack *stack, struct code_run next,
                               const struct step *step)
{
    const struct call_observer *outermost = &stack->model->observer;
    struct code_run ran = run_to_step(&next, step);

    outermost->run(outermost->self, stack, &ran, cost_of_step(stack, step));
}

/* `code` may be NULL. With `tells_all`, the observer's `run` gets the runs that are not inlined. */
ALWAYS_INLINE const struct step *follow_inlined_path(void *observer, struct inlined_code *code,
                                                     bool tells_all, struct call_stack *stack,
                                                     const struct step *step,
                                                     const struct step *end)
{
    struct fast_path fast = fast_path_begin(observer, stack);
    struct code_run next = stack->next;

    if (next.skipped >= CACHED_SKIP_LIMIT)
        return step;
    fast.frames_kept_leaves = true;
    for (; step < end && suits_run_path(fast.top, &next, step); step++) {
        fetch_ahead(stack, step);
        if (code && fast.top->region.keeps_jumps) {
            struct inlined_run *run = cached_inlined_run(
                code, fast_maps_id(&fast, next.start), run_place(next.start, next.skipped),
                run_shape(step->instructions, step->path), fast.top->site);

            if (UNLIKELY(!run) && step->instructions) {
                tell_any_run(stack, next, step);
            } else if (run) {
                fast.top->site = run->last;
                observe_inlined(observer, stack, fast.top, run, next.start,
                                cost_of_step(stack, step));
            }
        } else if (tells_all && step->instructions) {
            tell_any_run(stack, next, step);
        }
        step = fast_run_step(&fast, &next, step, end - 1);
    }
    stack->next = next;
    return step;
}
