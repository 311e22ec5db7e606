/*
 * Nearly every step is a plain jump, call or return from the top frame. These take the short way,
 * to the same effect as the rules in transfer.c. It is the serial part of every analysis, so one
 * that includes this header has its own observer compiled in, under these three names.
 */
#pragma once

#include "decoder/base/hints.h"
#include "synth/stacks/transfer.h"

/* As `enter`, for a frame that is called or joined, and `leave`. It is not the outermost. */
ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct memo *memo);
ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame);
/*
 * As both, for a call from the top frame that makes no call itself, and so needs no frame. Its cost
 * is not in `now` yet. False, with nothing changed, if the observer wants a frame after all.
 */
ALWAYS_INLINE bool observe_visit(void *self, struct call_stack *stack, const struct frame *caller,
                                 const struct memo *memo, struct cost cost);

/* A thread on the short way, with what each step would otherwise work out again. */
struct stride {
    struct call_model *model;
    struct call_stack *stack;
    void *observer;
    struct frame *top;
    const struct frame *highest; /* that there is room for */
    uint32_t user_lineage;
};

ALWAYS_INLINE struct stride stride_of(struct call_model *model, struct call_stack *stack)
{
    size_t room = stack->frames.capacity < CALL_STACK_DEPTH_LIMIT ? stack->frames.capacity
                                                                  : CALL_STACK_DEPTH_LIMIT;

    return (struct stride){model,
                           stack,
                           model->observer.self,
                           top_frame(stack),
                           stack->frames.items + room - 1,
                           lineage_at(stack, 0)};
}

ALWAYS_INLINE void push_usual_frame(struct stride *stride, struct cached_region *target,
                                    enum frame_kind kind, uint64_t return_address,
                                    enum entrance entrance)
{
    struct call_stack *stack = stride->stack;
    struct frame *frame = ++stride->top;

    stack->frames.count++;
    begin_frame(frame, &target->region, kind, return_address, stack->now,
                entrance != ENTRANCE_MIDDLE, entrance == ENTRANCE_STUB);
    ASSUME(!is_outermost(stack, frame));
    observe_push(stride->observer, stack, frame, &target->memo);
}

ALWAYS_INLINE void pop_usual_frame(struct stride *stride)
{
    ASSUME(!is_outermost(stride->stack, stride->top));
    observe_pop(stride->observer, stride->stack, stride->top--);
    stride->stack->frames.count--;
}

/* NULL if the cache does not hold the step's target, or the stack has no room for a frame. */
ALWAYS_INLINE struct cached_region *known_target(const struct stride *stride,
                                                 const struct step *step)
{
    uint32_t maps_id =
        HARDLY_EVER(step->to >> 63) ? lineage_at(stride->stack, step->to) : stride->user_lineage;
    struct cached_region *cached = region_slot(stride->model, step->to, maps_id);

    return UNLIKELY(cached->address != step->to || cached->maps_id != maps_id ||
                    stride->top >= stride->highest)
               ? NULL
               : cached;
}

ALWAYS_INLINE void follow_usual_return(struct stride *stride)
{
    do
        pop_usual_frame(stride);
    while (stride->top[1].kind == FRAME_TAIL_CALL);
}

/* The middle of a function is entered directly, as where several variants share their code. */
ALWAYS_INLINE bool may_tail_call(enum function_role from, enum entrance entrance,
                                 const struct step *step)
{
    if (from != ROLE_PLAIN)
        return from == ROLE_STUB && entrance == ENTRANCE_FUNCTION;
    return entrance >= ENTRANCE_FUNCTION ||
           (entrance == ENTRANCE_MIDDLE && !is_indirect_jump(step));
}

/* To a function or a stub that the chain of tail calls does not hold yet. */
ALWAYS_INLINE bool is_plain_tail_call(const struct frame *top, const struct cached_region *target,
                                      const struct step *step)
{
    if (top->looping || top->resolving ||
        !may_tail_call(top->function->role, target->entrance, step))
        return false;
    for (const struct frame *frame = top; frame->function != target->region.function; frame--) {
        if (frame->kind != FRAME_TAIL_CALL)
            return true;
        if (top - frame + 2 >= TAIL_CHAIN_LIMIT)
            break;
    }
    return false;
}

/* Out of the top frame's region. */
ALWAYS_INLINE void follow_usual_jump(struct stride *stride, const struct step *step)
{
    struct cached_region *target = known_target(stride, step);
    const struct frame *top = stride->top;
    uint64_t return_address = top->return_address;
    enum frame_kind kind = FRAME_TAIL_CALL;

    if (target && target->entrance == ENTRANCE_RETURN_THUNK && top->function->role == ROLE_PLAIN) {
        stride->top->region = target->region;
        return;
    }
    if (UNLIKELY(!target || !is_plain_tail_call(top, target, step) || step->to == return_address ||
                 is_outermost(stride->stack, top))) {
        follow_jump(stride->model, stride->stack, step->to, is_indirect_jump(step));
        *stride = stride_of(stride->model, stride->stack);
        return;
    }
    if (top->forwards) {
        kind = (enum frame_kind)top->kind;
        pop_usual_frame(stride);
    }
    push_usual_frame(stride, target, kind, return_address, target->entrance);
}

/* Whether it is a branch and nothing else, with just these transfer flags. */
ALWAYS_INLINE bool is_plain_transfer(const struct step *step, uint16_t flags)
{
    return (step->traits & STEP_TRAITS(~STEP_EXACT_CYCLES, ~JUMP_FLAGS)) ==
           STEP_TRAITS(STEP_BRANCH, flags);
}

ALWAYS_INLINE bool is_usual_step(const struct frame *top, const struct step *step)
{
    if (UNLIKELY(!step->to || !region_holds(&top->region, step->from) || top->switches))
        return false;
    return is_plain_transfer(step, BRANCH_CALL) ||
           (is_plain_transfer(step, BRANCH_RETURN) ? step->to == top->return_address
                                                   : is_plain_transfer(step, 0));
}

/* `exit` is the one step that the callee takes. */
ALWAYS_INLINE bool visit(const struct stride *stride, const struct cached_region *callee,
                         const struct step *exit)
{
    struct call_stack *stack = stride->stack;
    bool is_later = exit->ticks > stack->ticks;
    struct cost cost = {exit->instructions, exit->cycles,
                        is_later ? scale_ticks(&stride->model->time_scale, exit->ticks) -
                                       stack->now.nanoseconds
                                 : 0};

    if (UNLIKELY(!observe_visit(stride->observer, stack, stride->top, &callee->memo, cost)))
        return false;
    count_step(stack, exit);
    if (is_later) {
        stack->ticks = exit->ticks;
        stack->now.nanoseconds += cost.nanoseconds;
    }
    __builtin_prefetch(exit + STEPS_FETCHED_AHEAD);
    return true;
}

/* If what has just been called is a stub, and the jump takes it to a function: that function. */
ALWAYS_INLINE struct cached_region *
behind_stub(const struct stride *stride, const struct cached_region *stub, const struct step *step)
{
    if (stub->entrance != ENTRANCE_STUB || !region_holds(&stub->region, step->from) || !step->to)
        return NULL;

    struct cached_region *target = known_target(stride, step);

    return target && target->entrance == ENTRANCE_FUNCTION ? target : NULL;
}

ALWAYS_INLINE bool returns_from(const struct cached_region *callee, const struct step *step,
                                uint64_t return_address)
{
    return is_plain_transfer(step, BRANCH_RETURN) && step->to == return_address && step->to &&
           region_holds(&callee->region, step->from);
}

/* Most calls go through a stub or come straight back, so the next steps may be used too. */
ALWAYS_INLINE const struct step *follow_usual_call(struct stride *stride, const struct step *step,
                                                   const struct step *last)
{
    struct cached_region *target = known_target(stride, step);
    uint64_t return_address = address_after_instruction(step);

    if (UNLIKELY(!target || target->entrance < ENTRANCE_FUNCTION || step->to == return_address)) {
        follow_call(stride->model, stride->stack, step->to, return_address);
        *stride = stride_of(stride->model, stride->stack);
        return step;
    }
    if (step < last && is_plain_transfer(step + 1, 0)) {
        struct cached_region *behind = behind_stub(stride, target, step + 1);

        if (behind && visit(stride, target, step + 1)) {
            target = behind;
            step++;
        }
    }
    if (step < last && returns_from(target, step + 1, return_address) &&
        visit(stride, target, step + 1))
        return step + 1;
    push_usual_frame(stride, target, FRAME_CALL, return_address, target->entrance);
    return step;
}

/* Returns the last step that it has used, which is no later than `last`. */
ALWAYS_INLINE const struct step *follow_usual_step(struct stride *stride, const struct step *step,
                                                   const struct step *last)
{
    if (is_plain_transfer(step, BRANCH_CALL)) {
        reach_step(stride->model, stride->stack, step);
        return follow_usual_call(stride, step, last);
    }
    if (is_plain_transfer(step, BRANCH_RETURN)) {
        reach_step(stride->model, stride->stack, step);
        follow_usual_return(stride);
        return step;
    }
    reach_step(stride->model, stride->stack, step);
    if (!region_holds(&stride->top->region, step->to))
        follow_usual_jump(stride, step);
    return step;
}

/* For an observer's `follow_usual`. */
static inline const struct step *follow_usual_steps(struct call_model *model,
                                                    struct call_stack *stack,
                                                    const struct step *step, const struct step *end)
{
    for (struct stride stride = stride_of(model, stack);
         step < end && is_usual_step(stride.top, step); step++) {
        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
        step = follow_usual_step(&stride, step, end - 1);
    }
    return step;
}
