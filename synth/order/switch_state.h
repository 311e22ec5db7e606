/* The state that switches.c keeps, and the tests of it that are too frequent for a call. */
#pragma once

#include "decoder/flow/step.h"

/* The kernel functions that show a context switch in the trace. An address is 0 if unknown. */
struct scheduler {
    uint64_t switch_to;
    uint64_t record_writer; /* writes the record that names the next thread */
};

/* The half of a context switch that has come without the other. */
enum unpaired {
    UNPAIRED_NONE,
    UNPAIRED_RECORD, /* the record that names the next thread */
    UNPAIRED_BRANCH, /* the branch to __switch_to */
};

/* How far a queue's CPU has got with a context switch. */
struct switch_state {
    bool followed; /* its thread changes at the branch, and not at the record */
    bool tracing;  /* the last branch had a target */
    /*
     * Tracing can begin inside the scheduler, after the record was written. This is set once it is
     * certain that the next switch writes its record later than that.
     */
    bool expects_record;
    enum unpaired unpaired;
    /* Runs from the next branch to __switch_to. -1 for none, as always if not followed. */
    int32_t next_tid;
};

static inline bool follows_switches(const struct scheduler *scheduler)
{
    return scheduler->switch_to != 0;
}

/* The queue cannot go on until the record says which thread the trace belongs to. */
static inline bool awaits_switch_record(const struct switch_state *state)
{
    return state->followed && state->unpaired == UNPAIRED_BRANCH;
}

/* While tracing is off, any branch matters, since it shows that tracing has begun again. */
static inline bool awaits_trace_begin(const struct switch_state *state)
{
    return state->followed && !state->tracing;
}

/* Whether a step can matter to a followed queue while it is tracing. Errors are left aside. */
static inline bool may_affect_switch(const struct scheduler *scheduler, const struct step *step)
{
    if (!step->to)
        return step->kinds & STEP_BRANCH;
    return step->to == scheduler->switch_to || step->to == scheduler->record_writer;
}
