/* Calls and costs by function and by thread, and what was lost: all that `report` prints. */
#pragma once

#include "synth/analysis/analysis.h"
#include "synth/analysis/function_detail.h"

struct thread_profile {
    int32_t pid, tid;
    const char *comm;
    struct cost cost;
    struct detail_thread detail;
};

struct loss {
    uint64_t gaps, nanoseconds;
};

enum {
    FRAME_SLOTS = 1 << 13,
    NEVER_OPEN = FRAME_SLOTS, /* a slot that stays 0, to fill a run's short list */
    ALWAYS_OPEN,              /* one that stays 1, for a run with too many functions to list */
};

static inline uint16_t frame_slot(const struct function *function)
{
    return (uintptr_t)function / _Alignof(struct function) % FRAME_SLOTS;
}

struct profile {
    VECTOR(struct function_profile *) functions; /* by index; NULL for those that never ran */
    VECTOR(struct thread_profile *) threads;     /* in the order that they first ran */
    struct cost cost;                            /* of all threads */
    uint64_t complete_instructions;              /* those whose stack is known to its root */
    uint64_t start, end;                         /* nanoseconds */
    struct loss losses[ERROR_COUNT];             /* by the first error of each gap */
    struct trace_timing timing;
    uint64_t clock_period;          /* nanoseconds between MTC packets, or 0 */
    struct function_detail *detail; /* may be NULL */

    /* The rest is the profile's own. */
    const struct analysis *analysis;
    struct arena arena;
    struct counter_table counters;
    VECTOR(struct inlined_run *) runs, open_runs;
    /*
     * With inlined calls: the frames on all stacks, by frame_slot(). Few passes through a run are
     * recursive, and a 0 here rules that out with no visit to the counters.
     */
    uint32_t open_frames[ALWAYS_OPEN + 1];
};

/* `detail_name` is a function's name or signature, or NULL. */
struct profile *profile_new(const struct analysis *analysis, const char *detail_name);
void profile_free(struct profile *profile);

/* Adds it if it is new. `address` is in its code, or in that of a function that it is inlined in.
 */
struct function_profile *profile_of_function(struct profile *profile,
                                             const struct function *function, uint64_t address);

bool profile_gather(struct profile *profile, struct failure *failure);
/* For a caller with a call-stack model of its own: observe, finish the model, then complete. */
struct call_observer profile_observer(struct profile *profile);
void profile_complete(struct profile *profile);

/* The time that threads spent outside the trace, and in gaps. */
uint64_t profile_untraced_time(const struct profile *profile);
struct loss profile_loss(const struct profile *profile);
/* Of the instructions, from 0 to 1. */
double profile_share_complete(const struct profile *profile);
/* Of the threads' time, from 0 to 1. */
double profile_share_lost(const struct profile *profile, const struct loss *loss);
