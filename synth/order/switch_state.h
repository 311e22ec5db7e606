/* The state that switches.c keeps, for each queue. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

/* The queue cannot go on until the record says which thread the trace belongs to. */
static inline bool awaits_switch_record(const struct switch_state *state)
{
    return state->followed && state->unpaired == UNPAIRED_BRANCH;
}
