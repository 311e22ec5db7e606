/*
 * Inside the call-stack model: an interval between two readings in which one instruction took far
 * longer than the rest. All its instructions share the time that is usual for so many, and those
 * that may have stalled share the rest. The interval is the stack's slow steps.
 */
#pragma once

#include "synth/stacks/frames.h"

enum {
    SHORTEST_STALL = 128 /* ticks */
};

struct stall {
    /* From this step on, if MTC packets show that. If NULL, the functions with a REP stalled. */
    const struct step *first;
    uint64_t instructions; /* that may have stalled */
    double usual;          /* the fraction of the time that all share */

    /* How far stall_fraction() has got. */
    uint64_t passed, stalled;
    bool in_rep;
};

/* A first test, which few intervals pass. */
static inline bool may_be_stall(const struct reading *before, const struct reading *after)
{
    return after->ticks - before->ticks >
           SHORTEST_STALL + 4 * (after->instructions - before->instructions);
}

/* Whether MTC packets came with no branch between them. */
static inline bool spans_mtc_periods(const struct call_model *model,
                                     const struct untimed_steps *untimed)
{
    uint64_t period = model->timing.mtc_ticks;

    return period && (untimed->slow_end.ticks - untimed->last_reading.ticks) / 2 >= period;
}

/* Whether control is in a function with a REP after the step, which has a target. */
bool enters_rep(struct call_model *model, const struct call_stack *stack, const struct step *step);
bool holds_rep(struct call_model *model, const struct call_stack *stack);
/* False if the interval is not slow, or the trace does not show where it was. */
bool find_stall(struct call_model *model, struct call_stack *stack, struct stall *stall);
/* The fraction of the time that has passed by each held step in turn, in units of 2^-64. */
uint64_t stall_fraction(struct call_model *model, const struct call_stack *stack,
                        struct stall *stall, const struct step *step);
