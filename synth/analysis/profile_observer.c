/* Fills in a profile from the calls and returns of the call-stack model. */
#include "synth/analysis/inlined_totals.h"
#include "synth/frames/inlined_fast_path.h"

/* The fast path's `self`. It is compiled for each case, so that it need not test for them. */
struct fast_profile {
    struct profile *profile;
    bool has_detail, has_sites;
    uint64_t epoch; /* added to the keys of caches that a flush of the counters does not clear */
};

static void widen_span(struct profile *profile, uint64_t time)
{
    if (time && (!profile->start || time < profile->start))
        profile->start = time;
    if (time > profile->end)
        profile->end = time;
}

static struct thread_profile *thread_of(struct profile *profile, struct call_stack *stack)
{
    struct thread_profile *thread = stack->data;

    if (!thread) {
        thread = stack->data = ARENA_NEW(&profile->arena, struct thread_profile);
        VECTOR_PUSH(profile->threads, thread);
    }
    thread->pid = stack->context->pid;
    thread->tid = stack->context->tid;
    thread->comm = stack->context->view.comm;
    return thread;
}

static struct detail_thread *detail_of(const struct call_stack *stack)
{
    return &((struct thread_profile *)stack->data)->detail;
}

/* A discovered call has been open for the whole segment, so the others in it were recursive. */
static void make_recursive(struct counters *counters)
{
    counters->recursive =
        cost_plus(counters->recursive, cost_minus(counters->outermost, counters->outermost_before));
    counters->outermost = counters->outermost_before;
}

/*
 * A discovered frame is charged the whole segment when it is left. The segment so far has been
 * counted once already: it was spent in callees.
 */
static void discount_segment(struct profile *profile, const struct call_stack *stack,
                             const struct frame *frame)
{
    struct thread_profile *thread = stack->data;
    struct cost so_far = cost_minus(stack->now, stack->segment_start);

    make_recursive(frame->data);
    counters_add_callee(frame->data, so_far);
    thread->cost = cost_minus(thread->cost, so_far);
    profile->cost = cost_minus(profile->cost, so_far);
    enter_site(profile, stack, frame->site);
    for (const struct inlined_call *call = frame->site; call; call = call->caller)
        make_recursive(counters_of(&profile->counters, stack, call->data));
    leave_site(profile, stack, frame->site, so_far);
}

static void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                          enum enter_reason why)
{
    struct profile *profile = self;

    if (why == ENTER_DISCOVERED)
        share_out_open_totals(profile);
    know_site(profile, frame, frame->site);

    struct counters *counters =
        counters_of(&profile->counters, stack,
                    profile_of_function(profile, frame->function, frame->region.start));

    frame->data = counters;
    counters->frames++;
    profile->open_frames[frame_slot(frame->function)]++;
    counters->calls += why == ENTER_CALLED;
    if (is_outermost(stack, frame)) {
        thread_of(profile, stack);
        widen_span(profile, stack->now.nanoseconds);
        if (why == ENTER_DISCOVERED)
            discount_segment(profile, stack, frame);
    } else {
        enter_site(profile, stack, frame[-1].site);
    }
    if (profile->detail && concerns_detail(stack, frame))
        detail_enter(profile->detail, detail_of(stack), stack, frame, why == ENTER_CALLED);
}

static void leave_outermost(struct profile *profile, struct call_stack *stack, struct cost cost)
{
    struct thread_profile *thread = thread_of(profile, stack);

    thread->cost = cost_plus(thread->cost, cost);
    profile->cost = cost_plus(profile->cost, cost);
    if (stack->origin != ORIGIN_UNKNOWN)
        profile->complete_instructions += cost.instructions;
    widen_span(profile, stack->now.nanoseconds);
}

ALWAYS_INLINE void leave_frame(struct fast_profile fast, struct call_stack *stack,
                               const struct frame *frame, enum leave_reason why)
{
    struct profile *profile = fast.profile;
    struct counters *counters = frame->data;
    struct cost cost = cost_minus(stack->now, frame->entered);

    counters->frames--;
    counters_add_cost(counters, cost);
    if (is_outermost(stack, frame))
        leave_outermost(profile, stack, cost);
    else
        counters_add_callee(frame[-1].data, cost);
    if (fast.has_detail && UNLIKELY(concerns_detail(stack, frame)))
        detail_leave(profile->detail, detail_of(stack), stack, frame, why);
    if (fast.has_sites)
        profile->open_frames[frame_slot(frame->function)]--;
    if (fast.has_sites && !is_outermost(stack, frame))
        leave_site(profile, stack, frame[-1].site, cost);
}

ALWAYS_INLINE struct fast_profile outside_loop(struct profile *profile)
{
    return (struct fast_profile){profile, profile->detail, true, profile->counters.flushes << 40};
}

static void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                          enum leave_reason why)
{
    struct profile *profile = self;

    leave_frame(outside_loop(profile), stack, frame, why);
    if (profile->detail && frame->kind == FRAME_UNTRACED)
        detail_wait(profile->detail, detail_of(stack), stack, frame);
}

static void observe_run(void *self, struct call_stack *stack, const struct code_run *code,
                        struct cost cost)
{
    struct profile *profile = self;

    if (function_of(top_frame(stack))->is_detailed)
        detail_run(profile->detail, detail_of(stack), stack, code, cost);
}

ALWAYS_INLINE void observe_inlined(void *self, struct call_stack *stack, struct frame *top,
                                   struct inlined_run *run, uint64_t start, struct cost cost)
{
    (void)start;
    count_inlined_run(((const struct fast_profile *)self)->profile, stack, top, run, cost);
}

static void run_inlined(void *self, struct call_stack *stack, struct inlined_run *run,
                        uint64_t start, struct cost cost)
{
    (void)start;
    count_inlined_run(self, stack, top_frame(stack), run, cost);
}

static void share_out_runs(void *self)
{
    share_out_all_totals(self);
}

static void observe_gap(void *self, struct call_stack *stack, const struct trace_gap *gap)
{
    struct profile *profile = self;

    thread_of(profile, stack);
    widen_span(profile, gap->start);
    widen_span(profile, gap->end);
    profile->losses[gap->error].gaps++;
    profile->losses[gap->error].nanoseconds += gap->end - gap->start;
}

/* The cache holds the target's counters, and the segment in which they were last entered. */
ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct observer_cache *cache)
{
    const struct fast_profile *fast = self;
    struct counters *counters = cache->data;

    if (UNLIKELY(cache->key != stack->segment + fast->epoch)) {
        observe_enter(fast->profile, stack, frame, enter_reason_of(frame));
        *cache = (struct observer_cache){frame->data, stack->segment + fast->epoch};
        return;
    }
    frame->data = counters;
    counters->frames++;
    counters->calls += frame->called;
    if (fast->has_sites) {
        fast->profile->open_frames[frame_slot(frame->function)]++;
        enter_site(fast->profile, stack, frame[-1].site);
    }
    if (fast->has_detail && UNLIKELY(concerns_detail(stack, frame)))
        detail_enter(fast->profile->detail, detail_of(stack), stack, frame, frame->called);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame,
                               enum leave_reason why)
{
    leave_frame(*(const struct fast_profile *)self, stack, frame, why);
}

ALWAYS_INLINE bool observe_leaf_call(void *self, struct call_stack *stack,
                                     const struct frame *caller, const struct observer_cache *cache,
                                     struct cost cost)
{
    const struct fast_profile *fast = self;
    struct counters *counters = cache->data;

    if (cache->key != stack->segment + fast->epoch ||
        (fast->has_detail && (counters->function->is_detailed || function_of(caller)->is_detailed)))
        return false;
    counters->calls++;
    counters_add_cost(counters, cost);
    counters_add_callee(caller->data, cost);
    if (fast->has_sites && caller->site) {
        counters->frames++; /* in case it is inlined there too */
        enter_site(fast->profile, stack, caller->site);
        leave_site(fast->profile, stack, caller->site, cost);
        counters->frames--;
    }
    return true;
}

static const struct step *follow_without_detail(void *self, struct call_stack *stack,
                                                const struct step *step, const struct step *end)
{
    return follow_fast_path(&(struct fast_profile){.profile = self}, stack, step, end);
}

static const struct step *follow_with_detail(void *self, struct call_stack *stack,
                                             const struct step *step, const struct step *end)
{
    struct fast_profile profile = {self, .has_detail = true};

    for (struct fast_path fast = fast_path_begin(&profile, stack);
         step < end && suits_fast_path(fast.top, step); step++) {
        fetch_ahead(stack, step);
        if (UNLIKELY(function_of(fast.top)->is_detailed) && step->instructions) {
            stack->next.instructions = step->instructions;
            stack->next.path = step->path;
            observe_run(self, stack, &stack->next, cost_of_step(stack, step));
        }
        step = fast_step(&fast, step, end - 1);
        stack->next = (struct code_run){.start = step->to};
    }
    return step;
}

/* With a detail, the frame filter comes between. */
__attribute__((nonnull)) static const struct step *
follow_inlined(void *self, struct inlined_code *code, struct call_stack *stack,
               const struct step *step, const struct step *end)
{
    return follow_inlined_path(&(struct fast_profile){self, .has_sites = true}, code, false, stack,
                               step, end);
}

static void push_outside_loop(void *self, struct call_stack *stack, struct frame *frame,
                              struct observer_cache *cache)
{
    struct fast_profile fast = outside_loop(self);

    observe_push(&fast, stack, frame, cache);
}

static bool call_leaf_outside_loop(void *self, struct call_stack *stack, const struct frame *caller,
                                   const struct observer_cache *cache, struct cost cost)
{
    struct fast_profile fast = outside_loop(self);

    return observe_leaf_call(&fast, stack, caller, cache, cost);
}

struct call_observer profile_observer(struct profile *profile)
{
    return (struct call_observer){.self = profile,
                                  .enter = observe_enter,
                                  .leave = observe_leave,
                                  .gap = observe_gap,
                                  .run = profile->detail ? observe_run : NULL,
                                  .push = push_outside_loop,
                                  .leaf_call = call_leaf_outside_loop,
                                  .run_inlined = run_inlined,
                                  .run_data_size = sizeof(struct run_total),
                                  .follow_inlined = follow_inlined,
                                  .finish = share_out_runs,
                                  .follow_fast =
                                      profile->detail ? follow_with_detail : follow_without_detail};
}

void profile_complete(struct profile *profile)
{
    counter_table_flush(&profile->counters);
}

bool profile_gather(struct profile *profile, struct failure *failure)
{
    const struct session *session = profile->analysis->session;

    if (!analysis_follow_calls(profile->analysis, profile_observer(profile), failure))
        return false;
    profile_complete(profile);

    uint64_t ticks = session_ticks(session, profile->start);

    profile->timing = session_timing(session);
    if (profile->detail)
        detail_complete(profile->detail, (struct excess_rules){profile->timing.timed,
                                                               !profile->analysis->frames.inlined});
    profile->clock_period = session_nanoseconds(session, ticks + profile->timing.mtc_ticks) -
                            session_nanoseconds(session, ticks);
    return true;
}
