#include "synth/stacks/unwind.h"

static void unwind_to_frame(struct call_stack *stack, size_t index,
                            const struct code_region *region, enum leave_reason why)
{
    pop_frames(stack, index + 1, why);
    top_frame(stack)->region = *region;
}

/*
 * A call that never returns may end its function, so its "return address" is the start of the next.
 */
static bool returns_to(const struct frame *frame, uint64_t target, const struct code_region *region)
{
    if (frame->kind == FRAME_INTERRUPT)
        return frame->return_address == target ||
               frame->return_address == target + SYSTEM_CALL_LENGTH;
    return frame->kind == FRAME_CALL && frame->return_address == target && !region->at_entry;
}

static bool unwind_to_return_address(struct call_stack *stack, uint64_t target,
                                     const struct code_region *region)
{
    for (size_t index = stack->frames.count; index-- > 1;)
        if (returns_to(&stack->frames.items[index], target, region)) {
            pop_frames(stack, index + 1, LEAVE_UNWOUND);
            pop_frames(stack, index, LEAVE_RETURNED);
            return true;
        }
    return false;
}

/*
 * Whether the frame, which is not the top one, has a call open in the region. A tail call is none.
 */
static bool has_call_open_in(const struct frame *frame, const struct code_region *region)
{
    return frame[1].kind != FRAME_TAIL_CALL && frame_owns(frame, region);
}

static bool catches_at(const struct call_stack *stack, const struct frame *frame, uint64_t target,
                       const struct code_region *region)
{
    return frame < top_frame(stack) && has_call_open_in(frame, region) &&
           stack->model->code.landing_pad(stack->model->code.self, &stack->context->view,
                                          frame[1].return_address) == target;
}

static bool unwind_to_handler(struct call_stack *stack, uint64_t target,
                              const struct code_region *region)
{
    for (size_t index = stack->frames.count; !region->at_entry && index-- > 0;) {
        const struct frame *frame = &stack->frames.items[index];

        if (frame->setjmp_return == target || catches_at(stack, frame, target, region)) {
            unwind_to_frame(stack, index, region, LEAVE_UNWOUND);
            return true;
        }
    }
    return false;
}

/*
 * Coroutines that stop in the same code look alike until a RET tells them apart. If that shows that
 * the wrong one was resumed, it is suspended again, with the frames that the right one has since
 * returned from.
 */
static void undo_wrong_resume(struct call_stack *stack, struct suspended_stack *right, size_t kept)
{
    size_t left = kept + 1;

    while (left < right->count && right->frames[left].kind == FRAME_TAIL_CALL)
        left++;
    left = left < right->count ? left : right->count;
    if (tail_chain_base(stack) == 0)
        pop_frames(stack, 0, LEAVE_RETURNED);
    else
        suspend_stack(stack, right->frames + left, right->count - left);
    right->count = left;
}

static bool switch_to_suspended(struct call_stack *stack, uint64_t target,
                                const struct code_region *region, bool by_return)
{
    const struct resume_point *point = suspended_find(
        &stack->model->suspended, stack, target,
        by_return ? stack->frames.items[tail_chain_base(stack)].return_hash : EMPTY_RETURN_HASH);

    if (!point || (point->kept < point->stack->count && region->at_entry &&
                   point->stack->frames[point->kept].kind != FRAME_INTERRUPT))
        return false;
    suspended_remove(&stack->model->suspended, point->stack);
    if (by_return)
        undo_wrong_resume(stack, point->stack, point->kept);
    else
        suspend_stack(stack, NULL, 0);
    resume_stack(stack, point->stack, point->kept);
    top_frame(stack)->region = *region;
    return true;
}

bool unwind_to_known_address(struct call_stack *stack, uint64_t target,
                             const struct code_region *region, bool by_return)
{
    /* Coroutines share return addresses, and a switch is the likelier reason to pass frames by. */
    bool may_switch = by_return || top_frame(stack)->switches_stack;

    return unwind_to_handler(stack, target, region) ||
           (!may_switch && unwind_to_return_address(stack, target, region)) ||
           switch_to_suspended(stack, target, region, by_return) ||
           (may_switch && unwind_to_return_address(stack, target, region));
}

bool unwind_to_tail_caller(struct call_stack *stack, const struct code_region *region)
{
    for (size_t index = tail_chain_base(stack); !region->at_entry && index < stack->frames.count;
         index++)
        if (frame_owns(&stack->frames.items[index], region)) {
            unwind_to_frame(stack, index, region, LEAVE_RETURNED);
            return true;
        }
    return false;
}

bool unwind_to_caller(struct call_stack *stack, const struct code_region *region)
{
    /* Code without bounds may be many functions. */
    if (region->at_entry || region->bounds_unknown)
        return false;
    for (size_t index = tail_chain_base(stack); index-- > 0;)
        if (has_call_open_in(&stack->frames.items[index], region)) {
            unwind_to_frame(stack, index, region, LEAVE_UNWOUND);
            return true;
        }
    return false;
}

bool unwind_to_any(struct call_stack *stack, uint64_t target, const struct code_region *region)
{
    return unwind_to_known_address(stack, target, region, false) ||
           (!region->bounds_unknown && unwind_to_tail_caller(stack, region)) ||
           unwind_to_caller(stack, region);
}
