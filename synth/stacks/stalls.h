/*
 * Inside the call-stack model: intervals in which one instruction, such as a REP MOVS or a HLT,
 * took far longer than the rest. All instructions of such an interval share the time that is usual
 * for so many, and those that may have stalled share what is left.
 *
 * The processor holds a TNT packet back until it is full, but sends each MTC packet at once. So the
 * MTC packets of a stall can overtake some earlier branches, and the time update comes before the
 * code that stalled. A slow interval therefore stays open for the steps that may share a TNT packet
 * with its update, in case they lead to a REP.
 */
#pragma once

#include "synth/stacks/frames.h"

enum {
    SHORTEST_STALL = 128 /* ticks */
};

/* A quick test for a slow interval, which few pass. */
static inline bool may_be_stall(const struct totals *before, const struct totals *after)
{
    return after->ticks - before->ticks >
           SHORTEST_STALL + 4 * (after->instructions - before->instructions);
}

/*
 * Makes all the untimed steps part of the slow interval. `last` is the latest step. Returns whether
 * the interval should stay open.
 */
bool slow_interval_extend(struct call_stack *stack, const struct step *last);
/* Whether the next step may share a TNT packet with the time update of the open interval. */
bool slow_interval_may_take(const struct call_stack *stack, const struct step *next);
/* Whether the last untimed step leads into a function with a REP. */
bool has_entered_rep(const struct call_stack *stack);
/* Times the interval's steps. False, with nothing changed, if the trace shows no stall in it. */
bool slow_interval_time_steps(struct call_stack *stack);
