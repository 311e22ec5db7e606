#include "synth/stacks/frames.h"

static enum target_kind target_kind_of(const struct code_region *region)
{
    if (region->function->kind == FUNCTION_RETURN_THUNK)
        return TARGET_RETURN_THUNK;
    if (region->cold || region->bounds_unknown)
        return TARGET_OTHER;
    if (!region->at_entry)
        return region->function->kind == FUNCTION_ORDINARY ? TARGET_MIDDLE : TARGET_OTHER;
    return region->function->kind == FUNCTION_ORDINARY   ? TARGET_FUNCTION
           : region->function->kind == FUNCTION_PLT_STUB ? TARGET_STUB
                                                         : TARGET_OTHER;
}

void refill_region(const struct call_stack *stack, struct cached_region *cached, uint64_t address,
                   uint32_t maps_id)
{
    bool lasts = stack->model->code.find(stack->model->code.self, &stack->context->view, address,
                                         &cached->region);

    cached->address = address;
    cached->cache = (struct observer_cache){0};
    cached->maps_id = lasts ? maps_id : ~maps_id;
    cached->target_kind = (uint8_t)target_kind_of(&cached->region);
}

void clear_observer_caches(struct call_model *model)
{
    for (size_t slot = 0; slot < COUNT_OF(model->regions); slot++)
        model->regions[slot].cache = (struct observer_cache){0};
}

static void reset_segment(struct call_stack *stack, enum stack_origin origin)
{
    stack->segment = ++stack->model->segment_count;
    stack->segment_start = stack->now;
    stack->origin = origin;
}

void begin_segment(struct call_stack *stack, const struct code_region *region,
                   enum enter_reason why, enum stack_origin origin)
{
    reset_segment(stack, origin);
    push_frame(stack, region, FRAME_CALL, 0, why);
}

/* A suspended call is charged the time that passes, but not the instructions that others run. */
static struct cost work_so_far(const struct call_stack *stack)
{
    return (struct cost){stack->now.instructions, stack->now.cycles, 0};
}

void suspend_stack(struct call_stack *stack, const struct frame *above, size_t above_count)
{
    if (stack->origin != ORIGIN_SCHEDULER) {
        struct suspended_stack *suspended =
            suspended_new(stack->frames.count + above_count, stack->origin);
        struct frame *copy = suspended->frames;

        VECTOR_EACH (frame, stack->frames) {
            *copy = *frame;
            copy++->called_at = cost_minus(call_start(frame), work_so_far(stack));
        }
        for (size_t index = 0; index < above_count; index++)
            *copy++ = above[index];
        suspended_add(&stack->model->suspended, suspended, stack);
    }
    pop_frames(stack, 0, LEAVE_SUSPENDED);
}

void resume_stack(struct call_stack *stack, struct suspended_stack *suspended, size_t kept)
{
    reset_segment(stack, suspended->origin);
    for (size_t index = 0; index < suspended->count; index++) {
        VECTOR_PUSH(stack->frames, suspended->frames[index]);

        struct frame *frame = top_frame(stack);

        frame->called_at = cost_plus(frame->called_at, work_so_far(stack));
        frame->resumed = true;
        frame->entered = stack->now;
        stack->model->observer.enter(stack->model->observer.self, stack, frame, ENTER_JOINED);
    }
    free(suspended);
    pop_frames(stack, kept, LEAVE_RETURNED);
}
