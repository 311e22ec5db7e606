/*
 * Inside a profile: the cost of inlined functions. Optimised code passes from one to another every
 * few instructions, so whole runs of code are counted, and shared out at the end.
 */
#pragma once

#include "synth/analysis/profile.h"
#include "synth/frames/inlined_code.h"

enum {
    WATCHED_LIMIT = 6
};

/* The data of a run. What every pass touches comes last, beside the run itself. */
struct run_total {
    struct function_profile **functions; /* those that are inlined in it */
    /* For each: what the whole run cost while that had a frame already. NULL until one has. */
    struct cost *recursive;
    const struct call_stack *stack; /* of the segment */
    /* Only the first `framed_count` functions can be recursive, as of `framed_functions`. */
    uint32_t function_count, framed_count;
    bool is_open; /* it is among the profile's `open_runs` */

    uint32_t framed_functions;
    uint16_t watched[WATCHED_LIMIT]; /* the frame_slot() of each of those */
    const struct function *host;     /* of the top frame, which has been charged all */
    /* Where it was counted, if callers may yet be discovered there. Otherwise it is 0. */
    uint64_t segment;
    struct cost cost;
};

ALWAYS_INLINE struct run_total *total_of(struct inlined_run *run)
{
    return data_of_run(run, sizeof(struct run_total));
}

/* Makes the run's total ready to count another pass. */
void prepare_run_total(struct profile *profile, const struct call_stack *stack,
                       struct inlined_run *run);
/* Adds the pass to `recursive` for each function that has a frame on this stack. */
void count_recursive_pass(struct profile *profile, const struct call_stack *stack,
                          struct run_total *total, struct cost cost);

ALWAYS_INLINE uint64_t open_segment_of(const struct call_stack *stack)
{
    return stack->origin == ORIGIN_UNKNOWN ? stack->segment : 0;
}

ALWAYS_INLINE void count_inlined_run(struct profile *profile, const struct call_stack *stack,
                                     const struct frame *top, struct inlined_run *run,
                                     struct cost cost)
{
    struct run_total *total = total_of(run);
    uint64_t frames = 0;

    if (UNLIKELY(total->host != top->function || total->segment != open_segment_of(stack) ||
                 total->framed_functions != profile->counters.framed_functions))
        prepare_run_total(profile, stack, run);
    total->cost = cost_plus(total->cost, cost);
#pragma GCC unroll WATCHED_LIMIT
    for (size_t index = 0; index < WATCHED_LIMIT; index++)
        frames |= profile->open_frames[total->watched[index]];
    if (UNLIKELY(frames))
        count_recursive_pass(profile, stack, total, cost);
}

/* A frame's `site` has no frames of its own. These two count it while a callee of that is open. */
ALWAYS_INLINE void enter_site(struct profile *profile, const struct call_stack *stack,
                              const struct inlined_call *site)
{
    for (; site; site = site->caller) {
        counters_of(&profile->counters, stack, site->data)->frames++;
        profile->open_frames[frame_slot(site->function)]++;
    }
}

ALWAYS_INLINE void leave_site(struct profile *profile, const struct call_stack *stack,
                              const struct inlined_call *site, struct cost cost)
{
    for (; site; site = site->caller) {
        struct counters *counters = counters_of(&profile->counters, stack, site->data);

        counters->frames--;
        profile->open_frames[frame_slot(site->function)]--;
        counters_add_cost(counters, cost);
        counters_add_callee(counters, cost);
    }
}

/* Gives the `data` of the call and its callers their function_profile. `host` holds them. */
void know_site(struct profile *profile, const struct frame *host, struct inlined_call *site);

/* These move the cost of runs to their inlined functions: of those in open segments, or of all. */
void share_out_open_totals(struct profile *profile);
void share_out_all_totals(struct profile *profile);
