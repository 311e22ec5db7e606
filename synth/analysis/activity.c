#include "synth/analysis/activity.h"

enum {
    ACTIVITY_LIMIT = 1 << 18
};

static struct function_profile *add_function(struct profile *profile, const struct frame *frame)
{
    const struct function *function = frame->function;
    struct function_profile *added = ARENA_NEW(&profile->arena, struct function_profile);

    while (profile->functions.count <= function->index)
        VECTOR_PUSH(profile->functions, NULL);
    profile->functions.items[function->index] = added;
    added->function = function;
    added->selected = analysis_keeps_frame(profile->analysis, frame);
    added->is_detailed =
        profile->detail && added->selected && detail_names(profile->detail, function);
    return added;
}

static void drop_activity(struct activity *activity)
{
    struct function_profile *function = activity->function;
    struct cost spent = cost_plus(activity->outermost, activity->recursive);

    function->calls += activity->calls;
    function->self = cost_plus(function->self, cost_minus(spent, activity->in_callees));
    function->total = cost_plus(function->total, activity->outermost);
    free(activity);
}

/* Thousands of threads would otherwise each keep a record of all that they ever called. */
void activity_forget_idle(struct profile *profile)
{
    struct table kept = {0};

    TABLE_EACH (entry, &profile->activities) {
        struct activity *activity = entry->value;

        if (activity->frames)
            table_put(&kept, entry->key, entry->subkey, activity);
        else
            drop_activity(activity);
    }
    table_free(&profile->activities);
    profile->activities = kept;
    profile->busy_activities = kept.count;
}

static struct activity *find_activity(struct profile *profile, const struct call_stack *stack,
                                      const struct frame *frame)
{
    uint32_t index = frame->function->index;
    struct activity *activity = table_get(&profile->activities, index, stack->index);

    if (activity)
        return activity;
    if (profile->activities.count >= ACTIVITY_LIMIT + 2 * profile->busy_activities) {
        activity_forget_idle(profile);
        clear_observer_caches(stack->model);
    }
    activity = allocate_resident(1, sizeof(*activity));
    activity->function = index < profile->functions.count && profile->functions.items[index]
                             ? profile->functions.items[index]
                             : add_function(profile, frame);
    table_put(&profile->activities, index, stack->index, activity);
    return activity;
}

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

/* Takes away in advance what leaving the frame would count for the second time. */
static void discount_segment(struct profile *profile, const struct call_stack *stack,
                             struct activity *activity)
{
    struct thread_profile *thread = stack->data;
    struct cost so_far = cost_minus(stack->now, stack->segment_start);

    activity->in_callees = cost_plus(activity->in_callees, so_far);
    thread->cost = cost_minus(thread->cost, so_far);
    profile->cost = cost_minus(profile->cost, so_far);
    activity->recursive =
        cost_plus(activity->recursive, cost_minus(activity->outermost, activity->total_before));
    activity->outermost = activity->total_before;
}

void activity_enter(struct profile *profile, struct call_stack *stack, struct frame *frame,
                    enum enter_reason why)
{
    struct activity *activity = frame->data = find_activity(profile, stack, frame);

    activity->frames++;
    activity->calls += why == ENTER_CALLED;
    if (activity->segment != stack->segment) {
        activity->segment = stack->segment;
        activity->total_before = activity->outermost;
    }
    if (is_outermost(stack, frame)) {
        thread_of(profile, stack);
        widen_span(profile, stack->now.nanoseconds);
        if (why == ENTER_DISCOVERED)
            discount_segment(profile, stack, activity);
    }
}

void activity_leave_outermost(struct profile *profile, struct call_stack *stack,
                              const struct frame *frame)
{
    struct thread_profile *thread = thread_of(profile, stack);
    struct cost cost = cost_minus(stack->now, frame->entered);

    thread->cost = cost_plus(thread->cost, cost);
    profile->cost = cost_plus(profile->cost, cost);
    if (stack->origin != ORIGIN_UNKNOWN)
        profile->complete_instructions += cost.instructions;
    widen_span(profile, stack->now.nanoseconds);
}

void activity_note_gap(void *self, struct call_stack *stack, const struct trace_gap *gap)
{
    struct profile *profile = self;

    thread_of(profile, stack);
    widen_span(profile, gap->start);
    widen_span(profile, gap->end);
    profile->losses[gap->fault].gaps++;
    profile->losses[gap->fault].nanoseconds += gap->end - gap->start;
}
