#include "synth/stacks/frames.h"

static enum entrance entrance_of(const struct code_region *region)
{
    if (region->function->role == ROLE_RETURN_THUNK)
        return ENTRANCE_RETURN_THUNK;
    if (region->cold || region->shapeless)
        return ENTRANCE_OTHER;
    if (!region->at_entry)
        return region->function->role == ROLE_PLAIN ? ENTRANCE_MIDDLE : ENTRANCE_OTHER;
    return region->function->role == ROLE_PLAIN  ? ENTRANCE_FUNCTION
           : region->function->role == ROLE_STUB ? ENTRANCE_STUB
                                                 : ENTRANCE_OTHER;
}

void refill_region(struct call_model *model, const struct call_stack *stack,
                   struct cached_region *cached, uint64_t address, uint32_t maps_id)
{
    bool lasts =
        model->code.find(model->code.self, &stack->context->view, address, &cached->region);

    cached->address = address;
    cached->memo = (struct memo){0};
    cached->maps_id = lasts ? maps_id : ~maps_id;
    cached->entrance = (uint8_t)entrance_of(&cached->region);
}

void forget_memos(struct call_model *model)
{
    for (size_t slot = 0; slot < COUNT_OF(model->regions); slot++)
        model->regions[slot].memo = (struct memo){0};
}

static void number_stretch(struct call_model *model, struct call_stack *stack,
                           enum stack_origin origin)
{
    stack->stretch = ++model->stretches;
    stack->stretch_start = stack->now;
    stack->origin = origin;
}

void begin_stretch(struct call_model *model, struct call_stack *stack,
                   const struct code_region *region, enum enter_reason why,
                   enum stack_origin origin)
{
    number_stretch(model, stack, origin);
    push_frame(model, stack, region, FRAME_CALL, 0, why);
}

/* A call takes the time that it waits, but not the work that others do meanwhile. */
static struct cost work_so_far(const struct call_stack *stack)
{
    return (struct cost){stack->now.instructions, stack->now.cycles, 0};
}

void suspend_stack(struct call_model *model, struct call_stack *stack, const struct frame *above,
                   size_t above_count)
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
        suspended_add(&model->suspended, suspended, stack);
    }
    pop_frames(model, stack, 0, LEAVE_SUSPENDED);
}

void resume_stack(struct call_model *model, struct call_stack *stack,
                  struct suspended_stack *suspended, size_t kept)
{
    number_stretch(model, stack, suspended->origin);
    for (size_t index = 0; index < suspended->count; index++) {
        VECTOR_PUSH(stack->frames, suspended->frames[index]);

        struct frame *frame = top_frame(stack);

        frame->called_at = cost_plus(frame->called_at, work_so_far(stack));
        frame->resumed = true;
        frame->entered = stack->now;
        model->observer.enter(model->observer.self, stack, frame, ENTER_JOINED);
    }
    free(suspended);
    pop_frames(model, stack, kept, LEAVE_RETURNED);
}
