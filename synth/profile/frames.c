#include "synth/profile/frames.h"

#include <string.h>

enum {
    /* Past these the oldest is forgotten, and finds its callers again as it returns to them. */
    PARKED_STACK_LIMIT = 256,
    PARKED_FRAME_LIMIT = 4 * CALL_STACK_DEPTH_LIMIT,
    /* Coroutines that yield through the same code differ only this many frames further out. */
    SWITCH_FRAME_LIMIT = 8,
};

static enum entrance entrance_of(const struct code_region *region)
{
    if (region->cold || region->shapeless)
        return ENTRANCE_OTHER;
    if (!region->at_entry)
        return region->function->role == ROLE_PLAIN ? ENTRANCE_MIDDLE : ENTRANCE_OTHER;
    return region->function->role == ROLE_PLAIN  ? ENTRANCE_FUNCTION
           : region->function->role == ROLE_STUB ? ENTRANCE_STUB
                                                 : ENTRANCE_OTHER;
}

void refill_region(struct call_model *model, const struct call_stack *stack,
                   struct cached_region *cached, uint64_t address, uint32_t lineage)
{
    bool lasts =
        model->code.find(model->code.self, &stack->context->view, address, &cached->region);

    cached->address = address;
    cached->memo = (struct memo){0};
    cached->lineage = lasts ? lineage : ~lineage;
    cached->entrance = (uint8_t)entrance_of(&cached->region);
}

void forget_memos(struct call_model *model)
{
    for (size_t slot = 0; slot < COUNT_OF(model->regions); slot++)
        model->regions[slot].memo = (struct memo){0};
}

static void number_stretch(struct call_model *model, struct call_stack *stack)
{
    stack->stretch = ++model->stretches;
    stack->stretch_start = stack->now;
}

void begin_stretch(struct call_model *model, struct call_stack *stack,
                   const struct code_region *region)
{
    number_stretch(model, stack);
    push_frame(model, stack, region, FRAME_CALL, 0, region->at_entry ? ENTER_CALLED : ENTER_JOINED);
}

static struct parked_stack take_parked(struct call_model *model, size_t index)
{
    struct parked_stack *slot = &model->parked.items[index];
    struct parked_stack parked = *slot;

    memmove(slot, slot + 1, (--model->parked.count - index) * sizeof(*slot));
    model->parked_frames -= parked.frames.count;
    return parked;
}

void park_stack(struct call_model *model, struct call_stack *stack)
{
    struct parked_stack parked = {.pid = stack->context->pid, .parked_at = stack->now};
    size_t count = stack->frames.count;

    VECTOR_RESERVE(parked.frames, count);
    memcpy(parked.frames.items, stack->frames.items, count * sizeof(struct frame));
    parked.frames.count = count;
    pop_frames(model, stack, 0, LEAVE_SUSPENDED);
    VECTOR_PUSH(model->parked, parked);
    model->parked_frames += count;
    while (model->parked.count > PARKED_STACK_LIMIT || model->parked_frames > PARKED_FRAME_LIMIT)
        free(take_parked(model, 0).frames.items);
}

/* How many of its frames stay if the stack goes on at `address`; 0 if it cannot. */
static size_t frames_kept(const struct parked_stack *parked, uint64_t address)
{
    const struct frame *frames = parked->frames.items;
    size_t count = parked->frames.count;

    for (size_t index = count; index-- > 0 && count - index <= SWITCH_FRAME_LIMIT;) {
        if (frames[index].setjmp_return == address)
            return index + 1;
        if (frames[index].return_address == address && frames[index].kind != FRAME_TAIL_CALL)
            return index;
    }
    return 0;
}

static void restore_frames(struct call_model *model, struct call_stack *stack,
                           const struct parked_stack *parked)
{
    struct cost meanwhile = cost_minus(stack->now, parked->parked_at);

    /* A call takes the time that it waits, but not the work that others do. */
    meanwhile.nanoseconds = 0;
    number_stretch(model, stack);
    VECTOR_EACH (saved, parked->frames) {
        VECTOR_PUSH(stack->frames, *saved);

        struct frame *frame = top_frame(stack);

        frame->called_at = cost_plus(call_start(frame), meanwhile);
        frame->resumed = true;
        frame->entered = stack->now;
        model->observer.enter(model->observer.self, stack, frame, ENTER_JOINED);
    }
}

bool resume_parked_stack(struct call_model *model, struct call_stack *stack, uint64_t address)
{
    for (size_t index = 0; index < model->parked.count; index++) {
        const struct parked_stack *candidate = &model->parked.items[index];
        size_t kept = candidate->pid == stack->context->pid ? frames_kept(candidate, address) : 0;

        if (!kept)
            continue;

        struct parked_stack parked = take_parked(model, index);

        park_stack(model, stack);
        restore_frames(model, stack, &parked);
        pop_frames(model, stack, kept, LEAVE_RETURNED);
        VECTOR_FREE(parked.frames);
        return true;
    }
    return false;
}
