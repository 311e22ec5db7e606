/*
 * The fast path of the call-stack model. Nearly every step is a plain jump, call or return from the
 * top frame, and this loop follows those to the same effect as the general rules in transfer.c.
 *
 * It is the part of an analysis that cannot run in parallel, so it avoids calls through pointers: a
 * file that includes this header defines the three observe_ functions, and they are inlined.
 */
#pragma once

#include "decoder/base/hints.h"
#include "synth/stacks/transfer.h"

/* An observer's `enter` and `leave`, for a frame that is not the outermost. */
ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct observer_cache *cache);
ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame,
                               enum leave_reason why);
/*
 * Both at once, for a call from the top frame that makes no call itself, and so needs no frame. Its
 * cost is not in `now` yet. False, with nothing changed, if the observer wants a frame after all.
 */
ALWAYS_INLINE bool observe_leaf_call(void *self, struct call_stack *stack,
                                     const struct frame *caller, const struct observer_cache *cache,
                                     struct cost cost);

/* What the loop keeps in registers. */
struct fast_path {
    struct call_model *model;
    struct call_stack *stack;
    void *observer;
    struct frame *top;
    const struct frame *highest; /* that there is room for */
    uint32_t user_maps_id;
    bool frames_kept_leaves; /* a function that keeps its jumps gets a frame, for its runs */
};

/*
 * Prefetches a step that another core wrote. Where steps are copied to be timed, it is one for the
 * next copy: that loop is too quick to hide the wait itself.
 */
ALWAYS_INLINE void fetch_ahead(const struct call_stack *stack, const struct step *step)
{
    uintptr_t ahead = (uintptr_t)(step + STEPS_FETCHED_AHEAD) + stack->model->to_uncopied;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may point into another array, or past it. */
    __builtin_prefetch((const void *)ahead);
}

/* For when the general rules have changed the stack. */
ALWAYS_INLINE void fast_path_reload(struct fast_path *fast)
{
    const struct call_stack *stack = fast->stack;
    size_t room = stack->frames.capacity < CALL_STACK_DEPTH_LIMIT ? stack->frames.capacity
                                                                  : CALL_STACK_DEPTH_LIMIT;

    fast->top = top_frame(stack);
    fast->highest = stack->frames.items + room - 1;
}

ALWAYS_INLINE struct fast_path fast_path_begin(void *observer, struct call_stack *stack)
{
    struct fast_path fast = {stack->model, stack, observer,
                             .user_maps_id = stack->context->view.user.id};

    fast_path_reload(&fast);
    return fast;
}

ALWAYS_INLINE void fast_push(struct fast_path *fast, struct cached_region *target,
                             enum frame_kind kind, uint64_t return_address,
                             enum target_kind target_kind)
{
    struct call_stack *stack = fast->stack;
    struct frame *frame = ++fast->top;

    stack->frames.count++;
    begin_frame(frame, &target->region, kind, return_address, stack->now,
                target_kind != TARGET_MIDDLE, target_kind == TARGET_STUB);
    ASSUME(!is_outermost(stack, frame));
    observe_push(fast->observer, stack, frame, &target->cache);
}

ALWAYS_INLINE void fast_pop(struct fast_path *fast)
{
    ASSUME(!is_outermost(fast->stack, fast->top));
    observe_pop(fast->observer, fast->stack, fast->top--, LEAVE_RETURNED);
    fast->stack->frames.count--;
}

ALWAYS_INLINE uint32_t fast_maps_id(const struct fast_path *fast, uint64_t address)
{
    return HARDLY_EVER(address >> 63) ? view_maps_id(&fast->stack->context->view, address)
                                      : fast->user_maps_id;
}

/* NULL if the cache does not hold the step's target, or the stack has no room for a frame. */
ALWAYS_INLINE struct cached_region *known_target(const struct fast_path *fast,
                                                 const struct step *step)
{
    uint32_t maps_id = fast_maps_id(fast, step->to);
    struct cached_region *cached = region_slot(fast->model, step->to, maps_id);

    return UNLIKELY(cached->address != step->to || cached->maps_id != maps_id ||
                    fast->top >= fast->highest)
               ? NULL
               : cached;
}

ALWAYS_INLINE void fast_return(struct fast_path *fast)
{
    do
        fast_pop(fast);
    while (fast->top[1].kind == FRAME_TAIL_CALL);
}

/*
 * A direct jump may enter the middle of a function, as where variants of memcpy share their code.
 */
ALWAYS_INLINE bool may_tail_call(enum function_kind from, enum target_kind target_kind,
                                 const struct step *step)
{
    if (from != FUNCTION_ORDINARY)
        return from == FUNCTION_PLT_STUB && target_kind == TARGET_FUNCTION;
    return target_kind >= TARGET_FUNCTION ||
           (target_kind == TARGET_MIDDLE && !is_indirect_jump(step));
}

/* Whether the jump goes to a function or a stub that the chain of tail calls does not hold yet. */
ALWAYS_INLINE bool is_plain_tail_call(const struct frame *top, const struct cached_region *target,
                                      const struct step *step)
{
    if (top->in_tail_loop || top->in_lazy_binding ||
        !may_tail_call(top->function->kind, target->target_kind, step))
        return false;
    for (const struct frame *frame = top; frame->function != target->region.function; frame--) {
        if (frame->kind != FRAME_TAIL_CALL)
            return true;
        if (top - frame + 2 >= TAIL_CHAIN_LIMIT)
            break;
    }
    return false;
}

/* For a jump that leaves the top frame's region. */
ALWAYS_INLINE void fast_jump(struct fast_path *fast, const struct step *step)
{
    struct cached_region *target = known_target(fast, step);
    const struct frame *top = fast->top;
    uint64_t return_address = top->return_address;
    enum frame_kind kind = FRAME_TAIL_CALL;

    if (target && target->target_kind == TARGET_RETURN_THUNK &&
        top->function->kind == FUNCTION_ORDINARY) {
        fast->top->region = target->region;
        return;
    }
    if (UNLIKELY(!target || !is_plain_tail_call(top, target, step) || step->to == return_address ||
                 is_outermost(fast->stack, top))) {
        follow_jump(fast->stack, step->to, is_indirect_jump(step));
        fast_path_reload(fast);
        return;
    }
    if (top->is_trampoline) {
        kind = (enum frame_kind)top->kind;
        fast_pop(fast);
    }
    fast_push(fast, target, kind, return_address, target->target_kind);
}

/* Whether it is a branch and nothing else, with just these transfer flags. */
ALWAYS_INLINE bool is_plain_transfer(const struct step *step, uint16_t flags)
{
    return (step->kinds_and_flags & STEP_KINDS_AND_FLAGS(~STEP_EXACT_CYCLES, ~JUMP_FLAGS)) ==
           STEP_KINDS_AND_FLAGS(STEP_BRANCH, flags);
}

ALWAYS_INLINE bool suits_fast_path(const struct frame *top, const struct step *step)
{
    if (UNLIKELY(!step->to || !region_holds(&top->region, step->from) || top->switches_stack))
        return false;
    return is_plain_transfer(step, BRANCH_CALL) ||
           (is_plain_transfer(step, BRANCH_RETURN) ? step->to == top->return_address
                                                   : is_plain_transfer(step, 0));
}

/*
 * Where jumps are kept, a branch that is not taken is a step if the time has changed. The run goes
 * on after it. With CYC packets that is frequent.
 */
ALWAYS_INLINE bool gives_only_time(const struct frame *top, const struct step *step)
{
    return !(step->kinds & ~(uint32_t)STEP_EXACT_CYCLES) && region_holds(&top->region, step->from);
}

/* For a loop that follows runs of code. `next` says where the step's run begins. */
ALWAYS_INLINE bool suits_run_path(const struct frame *top, const struct code_run *next,
                                  const struct step *step)
{
    return suits_fast_path(top, step) ||
           (gives_only_time(top, step) && next->skipped + step->instructions < CACHED_SKIP_LIMIT);
}

/* Counts a call without a frame. `exit` is the one step that the callee takes. */
ALWAYS_INLINE bool fast_leaf_call(const struct fast_path *fast, const struct cached_region *callee,
                                  const struct step *exit)
{
    if (fast->frames_kept_leaves && callee->region.keeps_jumps)
        return false;

    struct call_stack *stack = fast->stack;
    bool is_later = exit->ticks > stack->ticks;
    struct cost cost = cost_of_step(stack, exit);

    if (UNLIKELY(!observe_leaf_call(fast->observer, stack, fast->top, &callee->cache, cost)))
        return false;
    count_step(stack, exit);
    if (is_later) {
        stack->ticks = exit->ticks;
        stack->now.nanoseconds += cost.nanoseconds;
    }
    fetch_ahead(stack, exit);
    return true;
}

/* The function that the step jumps to from a PLT stub. NULL if it is no such jump. */
ALWAYS_INLINE struct cached_region *
behind_stub(const struct fast_path *fast, const struct cached_region *stub, const struct step *step)
{
    if (stub->target_kind != TARGET_STUB || !region_holds(&stub->region, step->from) || !step->to)
        return NULL;

    struct cached_region *target = known_target(fast, step);

    return target && target->target_kind == TARGET_FUNCTION ? target : NULL;
}

ALWAYS_INLINE bool returns_from(const struct cached_region *callee, const struct step *step,
                                uint64_t return_address)
{
    return is_plain_transfer(step, BRANCH_RETURN) && step->to == return_address && step->to &&
           region_holds(&callee->region, step->from);
}

/* Most calls go through a stub or come straight back, so the next steps may be used too. */
ALWAYS_INLINE const struct step *fast_call(struct fast_path *fast, const struct step *step,
                                           const struct step *last)
{
    struct cached_region *target = known_target(fast, step);
    uint64_t return_address = address_after_instruction(step);

    if (UNLIKELY(!target || target->target_kind < TARGET_FUNCTION || step->to == return_address)) {
        follow_call(fast->stack, step->to, return_address);
        fast_path_reload(fast);
        return step;
    }
    if (step < last && is_plain_transfer(step + 1, 0)) {
        struct cached_region *behind = behind_stub(fast, target, step + 1);

        if (behind && fast_leaf_call(fast, target, step + 1)) {
            target = behind;
            step++;
        }
    }
    if (step < last && returns_from(target, step + 1, return_address) &&
        fast_leaf_call(fast, target, step + 1))
        return step + 1;
    fast_push(fast, target, FRAME_CALL, return_address, target->target_kind);
    return step;
}

/* Returns the last step that it has used, which is no later than `last`. */
ALWAYS_INLINE const struct step *fast_step(struct fast_path *fast, const struct step *step,
                                           const struct step *last)
{
    if (is_plain_transfer(step, BRANCH_CALL)) {
        reach_step(fast->stack, step);
        return fast_call(fast, step, last);
    }
    if (is_plain_transfer(step, BRANCH_RETURN)) {
        reach_step(fast->stack, step);
        fast_return(fast);
        return step;
    }
    reach_step(fast->stack, step);
    if (!region_holds(&fast->top->region, step->to))
        fast_jump(fast, step);
    return step;
}

/* As fast_step(), for a step that suits_run_path(). It moves `next` on. */
ALWAYS_INLINE const struct step *fast_run_step(struct fast_path *fast, struct code_run *next,
                                               const struct step *step, const struct step *last)
{
    if (UNLIKELY(!(step->kinds & STEP_BRANCH))) {
        reach_step(fast->stack, step);
        next->skipped += step->instructions;
        return step;
    }
    step = fast_step(fast, step, last);
    next->start = step->to;
    next->skipped = 0;
    return step;
}

/* For an observer's `follow_fast`. */
ALWAYS_INLINE const struct step *follow_fast_path(void *observer, struct call_stack *stack,
                                                  const struct step *step, const struct step *end)
{
    for (struct fast_path fast = fast_path_begin(observer, stack);
         step < end && suits_fast_path(fast.top, step); step++) {
        fetch_ahead(stack, step);
        step = fast_step(&fast, step, end - 1);
    }
    return step;
}
