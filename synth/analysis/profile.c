#include "synth/analysis/profile.h"

#include "synth/analysis/activity.h"
#include "synth/stacks/fast_path.h"

struct profile *profile_new(const struct analysis *analysis, const char *detail_name)
{
    struct profile *profile = NEW(struct profile);

    profile->analysis = analysis;
    if (detail_name) {
        profile->detail = NEW(struct function_detail);
        profile->detail->name = detail_name;
    }
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    table_free_with_values(&profile->activities);
    VECTOR_FREE(profile->functions);
    VECTOR_FREE(profile->threads);
    arena_free(&profile->arena);
    free(profile->detail);
    free(profile);
}

ALWAYS_INLINE void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                                 enum enter_reason why)
{
    activity_enter(self, stack, frame, why);
}

ALWAYS_INLINE void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                                 enum leave_reason why)
{
    (void)why;
    activity_leave(self, stack, frame);
}

ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct observer_cache *cache)
{
    activity_push(self, stack, frame, cache);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame)
{
    observe_leave(self, stack, frame, LEAVE_RETURNED);
}

ALWAYS_INLINE bool observe_leaf_call(void *self, struct call_stack *stack,
                                     const struct frame *caller, const struct observer_cache *cache,
                                     struct cost cost)
{
    (void)self;
    if (!activity_is_at_hand(stack, cache))
        return false;
    activity_visit(cache->data, caller, cost);
    return true;
}

struct call_observer profile_observer(struct profile *profile)
{
    if (profile->detail)
        return detail_observer(profile);
    return (struct call_observer){.self = profile,
                                  .enter = observe_enter,
                                  .leave = observe_leave,
                                  .gap = activity_note_gap,
                                  .follow_fast = follow_fast_path};
}

void profile_complete(struct profile *profile)
{
    activity_forget_idle(profile);
}

bool profile_gather(struct profile *profile, struct failure *failure)
{
    const struct session *session = profile->analysis->session;

    if (!analysis_follow_calls(profile->analysis, profile_observer(profile), failure))
        return false;
    profile_complete(profile);

    uint64_t ticks = session_ticks(session, profile->start);

    profile->timing = session_timing(session);
    profile->clock_period = session_nanoseconds(session, ticks + profile->timing.mtc_ticks) -
                            session_nanoseconds(session, ticks);
    return true;
}

uint64_t profile_untraced_time(const struct profile *profile)
{
    uint64_t time = 0;

    for (size_t index = 0; index < UNTRACED_CAUSES && index < profile->functions.count; index++)
        if (profile->functions.items[index])
            time += profile->functions.items[index]->self.nanoseconds;
    return time;
}

double profile_share_complete(const struct profile *profile)
{
    uint64_t all = profile->cost.instructions;

    return all ? (double)profile->complete_instructions / (double)all : 0;
}

struct loss profile_loss(const struct profile *profile)
{
    struct loss sum = {0};

    for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
        sum.gaps += profile->losses[fault].gaps;
        sum.nanoseconds += profile->losses[fault].nanoseconds;
    }
    return sum;
}

double profile_share_lost(const struct profile *profile, const struct loss *loss)
{
    uint64_t whole = profile->cost.nanoseconds + profile_loss(profile).nanoseconds;

    return whole ? (double)loss->nanoseconds / (double)whole : 0;
}
