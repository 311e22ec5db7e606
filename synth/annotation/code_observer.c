/*
 * Fills in a code profile from the frames and runs of the call-stack model.
 *
 * A frame's `data` is its function_code, and its `observer_value` the run that it last finished.
 * Whatever goes on top of the frame was called from the end of that run.
 */
#include "synth/annotation/code_observer.h"

#include "synth/frames/inner_jumps.h"
#include "synth/functions/function_index.h"
#include "synth/stacks/fast_path.h"

enum {
    COUNTED_RUN_CACHE_BITS = 16
};

struct cached_counts {
    uint64_t place;
    uint32_t shape, maps_id;
    const struct function_code *function;
    struct counted_run *run;
};

struct counted_thread {
    /* For one function: its runs and calls claim their cost, so that each cost counts once. */
    struct cost claimed, unclaimed_before_segment;
    VECTOR(struct cost) unclaimed; /* as each open call began */
    struct function_code *last_outermost;
};

struct gathering {
    struct code_profile *profile;
    struct frame_counts frame_counts;
    VECTOR(struct counted_thread *) threads;
    struct cached_counts *cache;
};

/* The fast path's `self`. It is compiled for each case, so that it need not test for them. */
struct fast_gathering {
    struct gathering *gathering;
    bool is_named, with_time;
};

ALWAYS_INLINE struct function_code *code_of(const struct frame *frame)
{
    return frame->data;
}

ALWAYS_INLINE struct counted_run *last_run_of(const struct frame *frame)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the frame has room for only one pointer. */
    return (struct counted_run *)(uintptr_t)frame->observer_value;
}

ALWAYS_INLINE void add_to_sum(struct fast_gathering how, struct amount *sum, bool counts,
                              struct cost cost)
{
    if (how.with_time) {
        add_amount(sum, (struct amount){counts, cost});
    } else {
        sum->count += counts;
        sum->cost.instructions += cost.instructions;
    }
}

ALWAYS_INLINE struct counted_run *cached_run_of(struct gathering *gathering,
                                                const struct call_stack *stack,
                                                const struct frame *frame, struct code_run code,
                                                uint32_t maps_id)
{
    uint64_t place = run_place(code.start, code.skipped);
    uint64_t shape = run_shape(code.instructions, code.path);
    uint32_t key = (uint32_t)(code.start + (shape << 15) + (code.skipped << 7)) + maps_id;
    struct cached_counts *cached =
        &gathering->cache[key * 0x9e3779b1U >> (32 - COUNTED_RUN_CACHE_BITS)];

    if (UNLIKELY(cached->place != place || cached->shape != shape || cached->maps_id != maps_id ||
                 cached->function != code_of(frame)))
        *cached = (struct cached_counts){
            place, (uint32_t)shape, maps_id, code_of(frame),
            counts_of_run(gathering->profile, code_of(frame), &stack->context->view,
                          &(struct code_run){code.start, code.skipped, code.instructions,
                                             .path = code.path})};
    return cached->run;
}

/* From the end of the frame's last run. */
ALWAYS_INLINE struct amount *transfers_of(struct gathering *gathering, const struct frame *frame,
                                          const struct function_code *callee,
                                          const struct counted_run *to)
{
    struct counted_run *from = last_run_of(frame);
    struct transfer **recent = &from->recent[callee && callee->is_stub];

    if (UNLIKELY(!*recent || (*recent)->callee != callee || (!callee && (*recent)->to != to)))
        *recent = find_transfer(gathering->profile, code_of(frame), from, callee, to);
    return &(*recent)->amount;
}

ALWAYS_INLINE void claim_run(struct gathering *gathering, const struct call_stack *stack,
                             const struct frame *top, const struct counted_run *run,
                             struct cost cost)
{
    struct counted_thread *thread = stack->data;
    struct counted_run *last = last_run_of(top);

    if (last && last->ends_in_indirect_jump)
        transfers_of(gathering, top, NULL, run)->count++;
    if (UNLIKELY(run->in_scope != cost.instructions))
        cost = (struct cost){run->in_scope, cost.cycles * run->in_scope / cost.instructions,
                             cost.nanoseconds * run->in_scope / cost.instructions};
    thread->claimed = cost_plus(thread->claimed, cost);
}

ALWAYS_INLINE void count_run(struct fast_gathering how, const struct call_stack *stack,
                             struct frame *top, struct counted_run *run, struct cost cost)
{
    add_to_sum(how, &run->amount, true, cost);
    if (how.is_named)
        claim_run(how.gathering, stack, top, run, cost);
    top->observer_value = (uintptr_t)run;
}

static struct fast_gathering in_general(struct gathering *gathering)
{
    return (struct fast_gathering){gathering, gathering->profile->scope.name != NULL, true};
}

static void observe_run(void *self, struct call_stack *stack, const struct code_run *code,
                        struct cost cost)
{
    struct gathering *gathering = self;
    const struct view *view = &stack->context->view;
    struct frame *top = top_frame(stack);

    if (!code_of(top)->is_followed)
        return;

    struct counted_run *run =
        code->skipped >= CACHED_SKIP_LIMIT
            ? counts_of_run(gathering->profile, code_of(top), view, code)
            : cached_run_of(gathering, stack, top, *code, view_maps_id(view, code->start));

    run->stopped_short += code->stops_short;
    count_run(in_general(gathering), stack, top, run, cost);
}

/* For a caller that has run nothing since the trace showed it, or since its stack was resumed. */
static void note_call_site(struct gathering *gathering, const struct call_stack *stack,
                           struct frame *caller, uint64_t return_address)
{
    bool is_known = return_address && frame_owns(caller, find_region(stack, return_address - 1));

    caller->observer_value =
        (uintptr_t)counts_of_run(gathering->profile, code_of(caller), &stack->context->view,
                                 &(struct code_run){.start = is_known ? return_address - 1 : 0});
}

ALWAYS_INLINE bool is_call_in_scope(struct fast_gathering how, const struct frame *caller)
{
    return code_of(caller)->is_followed && (!how.is_named || last_run_of(caller)->ends_in_scope);
}

ALWAYS_INLINE struct cost unclaimed_of(const struct call_stack *stack)
{
    return cost_minus(stack->now, ((const struct counted_thread *)stack->data)->claimed);
}

/* For any frame but the outermost. */
ALWAYS_INLINE void open_call(struct fast_gathering how, struct call_stack *stack,
                             struct frame *frame)
{
    struct counted_thread *thread = stack->data;

    if (UNLIKELY(code_of(frame - 1)->is_followed && !last_run_of(frame - 1)))
        note_call_site(how.gathering, stack, frame - 1, frame->return_address);
    if (how.is_named && is_call_in_scope(how, frame - 1))
        VECTOR_PUSH(thread->unclaimed, unclaimed_of(stack));
}

ALWAYS_INLINE void enter_frame(struct fast_gathering how, struct call_stack *stack,
                               struct frame *frame, struct function_code *code, bool called)
{
    frame->data = code;
    frame->observer_value = 0;
    code->calls += called;
    if (!how.is_named)
        ++*count_of_frames(&how.gathering->frame_counts, &code->frames, stack);
    if (!is_outermost(stack, frame))
        open_call(how, stack, frame);
}

/* Claims and returns the cost that has not been claimed since that was `before`. */
ALWAYS_INLINE struct cost claim_since(struct call_stack *stack, struct cost before)
{
    struct counted_thread *thread = stack->data;
    struct cost cost = cost_minus(unclaimed_of(stack), before);

    thread->claimed = cost_plus(thread->claimed, cost);
    return cost;
}

ALWAYS_INLINE struct cost claim_call(struct call_stack *stack)
{
    struct counted_thread *thread = stack->data;

    return claim_since(stack, thread->unclaimed.items[--thread->unclaimed.count]);
}

/* All that the segment has run so far was a call from this frame. */
static void count_discovered_call(struct gathering *gathering, struct call_stack *stack,
                                  struct frame *frame)
{
    struct fast_gathering how = in_general(gathering);
    struct counted_thread *thread = stack->data;

    if (!code_of(frame)->is_followed || !thread->last_outermost)
        return;
    note_call_site(gathering, stack, frame, stack->next.start);
    if (is_call_in_scope(how, frame))
        add_to_sum(how, transfers_of(gathering, frame, thread->last_outermost, NULL), false,
                   how.is_named ? claim_since(stack, thread->unclaimed_before_segment)
                                : cost_minus(stack->now, frame->entered));
}

static void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                          enum enter_reason why)
{
    struct gathering *gathering = self;

    if (!stack->data) {
        stack->data = ARENA_NEW(&gathering->profile->parts.arena, struct counted_thread);
        VECTOR_PUSH(gathering->threads, stack->data);
    }
    enter_frame(in_general(gathering), stack, frame,
                code_of_function(gathering->profile, stack, frame), why == ENTER_CALLED);
    if (why == ENTER_DISCOVERED)
        count_discovered_call(gathering, stack, frame);
    else if (is_outermost(stack, frame))
        ((struct counted_thread *)stack->data)->unclaimed_before_segment = unclaimed_of(stack);
}

ALWAYS_INLINE void leave_frame(struct fast_gathering how, struct call_stack *stack,
                               const struct frame *frame)
{
    bool is_recursive = !how.is_named && --*count_of_frames(&how.gathering->frame_counts,
                                                            &code_of(frame)->frames, stack);

    if (is_outermost(stack, frame))
        ((struct counted_thread *)stack->data)->last_outermost = code_of(frame);
    else if (is_call_in_scope(how, frame - 1))
        add_to_sum(how, transfers_of(how.gathering, frame - 1, code_of(frame), NULL),
                   frame->called && !frame->resumed,
                   how.is_named   ? claim_call(stack)
                   : is_recursive ? (struct cost){0}
                                  : cost_minus(stack->now, frame->entered));
}

static void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                          enum leave_reason why)
{
    (void)why;
    leave_frame(in_general(self), stack, frame);
}

/* The cache holds the target's function_code. */
ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct observer_cache *cache)
{
    const struct fast_gathering *how = self;

    if (UNLIKELY(!cache->data))
        cache->data = code_of_function(how->gathering->profile, stack, frame);
    enter_frame(*how, stack, frame, cache->data, frame->called);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame,
                               enum leave_reason why)
{
    (void)why;
    leave_frame(*(const struct fast_gathering *)self, stack, frame);
}

ALWAYS_INLINE bool observe_leaf_call(void *self, struct call_stack *stack,
                                     const struct frame *caller, const struct observer_cache *cache,
                                     struct cost cost)
{
    const struct function_code *callee = cache->data;

    (void)self, (void)stack, (void)cost;
    return callee && !callee->is_followed && !code_of(caller)->is_followed;
}

ALWAYS_INLINE const struct step *follow_fast(struct fast_gathering how, struct call_stack *stack,
                                             const struct step *step, const struct step *end)
{
    struct code_run next = stack->next;

    if (next.skipped >= CACHED_SKIP_LIMIT)
        return step;
    for (struct fast_path fast = fast_path_begin(&how, stack);
         step < end && suits_run_path(fast.top, &next, step); step++) {
        fetch_ahead(stack, step);
        if (code_of(fast.top)->is_followed && step->instructions) {
            struct counted_run *run = cached_run_of(
                how.gathering, stack, fast.top,
                (struct code_run){next.start, next.skipped, step->instructions, .path = step->path},
                fast_maps_id(&fast, next.start));

            if (UNLIKELY(!(step->kinds & STEP_BRANCH)))
                run->stopped_short++;
            count_run(how, stack, fast.top, run,
                      how.with_time ? cost_of_step(stack, step)
                                    : (struct cost){.instructions = step->instructions});
        }
        step = fast_run_step(&fast, &next, step, how.is_named ? end - 1 : step);
    }
    stack->next = next;
    return step;
}

static const struct step *follow_named(void *self, struct call_stack *stack,
                                       const struct step *step, const struct step *end)
{
    return follow_fast((struct fast_gathering){self, true, true}, stack, step, end);
}

static const struct step *follow_timed(void *self, struct call_stack *stack,
                                       const struct step *step, const struct step *end)
{
    return follow_fast((struct fast_gathering){self, false, true}, stack, step, end);
}

static const struct step *follow_untimed(void *self, struct call_stack *stack,
                                         const struct step *step, const struct step *end)
{
    return follow_fast((struct fast_gathering){self, false, false}, stack, step, end);
}

static bool everywhere(void *self, const struct map *map, uint64_t address)
{
    (void)self, (void)map, (void)address;
    return true;
}

bool code_profile_gather(struct code_profile *profile, bool with_time, struct failure *failure)
{
    const struct code_scope *scope = &profile->scope;
    struct function_index *functions = scope->analysis->functions;
    struct inner_jumps *jumps = inner_jumps_ask(functions, scope->inlined, scope->name);
    struct gathering *gathering = NEW(struct gathering);
    size_t cache_size = sizeof(*gathering->cache) << COUNTED_RUN_CACHE_BITS;

    gathering->cache = memset(allocate_huge(cache_size), 0, cache_size);
    gathering->profile = profile;
    if (!scope->name)
        function_index_keep_jumps(functions, everywhere, NULL);

    struct call_observer observer = {
        .self = gathering,
        .enter = observe_enter,
        .leave = observe_leave,
        .run = observe_run,
        .follow_fast = scope->name ? follow_named
                       : with_time ? follow_timed
                                   : follow_untimed,
        .ignores_time = !with_time,
    };
    bool gathered = analysis_follow_calls(scope->analysis, observer, failure);

    VECTOR_EACH (thread, gathering->threads)
        VECTOR_FREE((*thread)->unclaimed);
    VECTOR_FREE(gathering->threads);
    frame_counts_free(&gathering->frame_counts);
    code_profile_complete(profile);
    free(gathering->cache);
    free(gathering);
    inner_jumps_free(jumps);
    return gathered;
}
