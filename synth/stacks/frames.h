/* Inside the call-stack model: its state, and the operations on frames that its rules use. */
#pragma once

#include "decoder/base/hints.h"
#include "decoder/base/table.h"
#include "synth/order/session.h"
#include "synth/stacks/suspended.h"

enum {
    REGION_CACHE_BITS = 14
};

/* What lies at a branch's target, as far as the fast path cares. */
enum target_kind {
    TARGET_OTHER,
    TARGET_RETURN_THUNK,
    TARGET_MIDDLE,   /* of an ordinary function */
    TARGET_FUNCTION, /* the start of one */
    TARGET_STUB,
};

/* Where an observer may keep what it worked out for a target. It starts as zeros. */
struct observer_cache {
    void *data;
    uint64_t key;
};

struct cached_region {
    _Alignas(CACHE_LINE) uint64_t address;
    uint32_t maps_id;
    uint8_t target_kind; /* enum target_kind */
    struct code_region region;
    struct observer_cache cache;
};

struct call_model {
    struct code_map code;
    const struct session *session;
    /* The session's, once it has delivered steps. */
    struct time_scale time_scale;
    struct trace_timing timing;
    /* The time updates around the steps that are being followed, if those were interpolated. */
    const struct totals *updates;
    size_t update_count;
    /* Bytes from the last steps' copies to the steps that follow them. 0 if none are copied. */
    uintptr_t to_uncopied;
    untimed_vector spare_steps; /* empty; for the next thread that becomes active */
    struct call_observer observer;
    struct table stack_by_thread;
    struct table first_traces; /* by CPU: the number of its first trace */
    VECTOR(struct call_stack *) stacks;
    struct table stack_by_cpu; /* the last to run there */
    struct table inheritances; /* the stack of each forked thread that has not run yet */
    struct suspended_stacks suspended;
    uint64_t segment_count;
    struct cached_region regions[1 << REGION_CACHE_BITS];
};

static inline struct frame *top_frame(const struct call_stack *stack)
{
    return &VECTOR_LAST(stack->frames);
}

static inline struct totals totals_of(const struct call_stack *stack)
{
    return (struct totals){stack->now.instructions, stack->now.cycles, stack->ticks};
}

/* A thread's time never steps back, though the trace's estimate of it can. */
static inline void advance_time(struct call_stack *stack, uint64_t ticks)
{
    if (ticks > stack->ticks) {
        stack->ticks = ticks;
        stack->now.nanoseconds = scale_ticks(&stack->model->time_scale, ticks);
    }
}

static inline void count_step(struct call_stack *stack, const struct step *step)
{
    stack->now.instructions += step->instructions;
    stack->now.cycles += step->cycles;
}

/* What reach_step() will add. */
static inline struct cost cost_of_step(const struct call_stack *stack, const struct step *step)
{
    return (struct cost){step->instructions, step->cycles,
                         step->ticks > stack->ticks
                             ? scale_ticks(&stack->model->time_scale, step->ticks) -
                                   stack->now.nanoseconds
                             : 0};
}

static inline void reach_step(struct call_stack *stack, const struct step *step)
{
    count_step(stack, step);
    advance_time(stack, step->ticks);
}

void refill_region(const struct call_stack *stack, struct cached_region *cached, uint64_t address,
                   uint32_t maps_id);
void clear_observer_caches(struct call_model *model);

/* The slot of the region cache for an address. It may hold another address. */
static inline struct cached_region *region_slot(struct call_model *model, uint64_t address,
                                                uint32_t maps_id)
{
    return &model->regions[((uint32_t)address + maps_id) * 0x9e3779b1U >> (32 - REGION_CACHE_BITS)];
}

/* Valid until the next lookup. */
static inline const struct code_region *find_region(const struct call_stack *stack,
                                                    uint64_t address)
{
    uint32_t maps_id = view_maps_id(&stack->context->view, address);
    struct cached_region *cached = region_slot(stack->model, address, maps_id);

    if (UNLIKELY(cached->address != address || cached->maps_id != maps_id))
        refill_region(stack, cached, address, maps_id);
    return &cached->region;
}

/* Whether the region is part of the frame's function. */
static inline bool frame_owns(const struct frame *frame, const struct code_region *region)
{
    if (region->function->kind == FUNCTION_RETURN_THUNK)
        return true;
    if (region->bounds_unknown)
        return frame->region.start == region->start ||
               (frame->region.is_patchwork && region->is_patchwork);
    return region->function == (region->cold ? frame->function->first_of_name : frame->function);
}

/* The index of the frame that began the top frame's chain of tail calls. It may be the top. */
static inline size_t tail_chain_base(const struct call_stack *stack)
{
    size_t index = stack->frames.count - 1;

    while (stack->frames.items[index].kind == FRAME_TAIL_CALL)
        index--;
    return index;
}

/* For any frame but the outermost, which may have been discovered. */
static inline enum enter_reason enter_reason_of(const struct frame *frame)
{
    return frame->called ? ENTER_CALLED : ENTER_JOINED;
}

static inline void begin_frame(struct frame *frame, const struct code_region *region,
                               enum frame_kind kind, uint64_t return_address, struct cost entered,
                               bool called, bool is_trampoline)
{
    frame->function = region->function;
    frame->region = *region;
    frame->return_address = return_address;
    frame->site = NULL;
    frame->entered = entered;
    frame->kind = (uint8_t)kind;
    frame->called = called;
    frame->resumed = frame->in_lazy_binding = frame->in_tail_loop = frame->awaits_sigreturn = false;
    frame->local_calls = 0;
    frame->is_trampoline = is_trampoline;
    frame->switches_stack = false;
    frame->setjmp_return = frame->return_hash = 0;
}

static inline struct frame *push_frame(struct call_stack *stack, const struct code_region *region,
                                       enum frame_kind kind, uint64_t return_address,
                                       enum enter_reason why)
{
    if (stack->frames.count == stack->frames.capacity)
        VECTOR_RESERVE(stack->frames, 1);

    struct frame *frame = &stack->frames.items[stack->frames.count++];

    begin_frame(frame, region, kind, return_address,
                why == ENTER_DISCOVERED ? stack->segment_start : stack->now, why == ENTER_CALLED,
                region->function->kind == FUNCTION_PLT_STUB);
    stack->model->observer.enter(stack->model->observer.self, stack, frame, why);
    return frame;
}

/* Leaves frames until `count` remain. */
static inline void pop_frames(struct call_stack *stack, size_t count, enum leave_reason why)
{
    for (; stack->frames.count > count; stack->frames.count--)
        stack->model->observer.leave(stack->model->observer.self, stack, top_frame(stack), why);
}

/* Starts a segment on an empty stack, with one frame whose caller is unknown or does not exist. */
void begin_segment(struct call_stack *stack, const struct code_region *region,
                   enum enter_reason why, enum stack_origin origin);

/* Moves the thread's frames to a suspended stack, with the frames `above` on top of them. */
void suspend_stack(struct call_stack *stack, const struct frame *above, size_t above_count);
/*
 * Starts a segment on an empty stack with the suspended frames, which it frees. Then it returns
 * from all but the first `kept`.
 */
void resume_stack(struct call_stack *stack, struct suspended_stack *suspended, size_t kept);
