/*
 * A run of the flow decoder, kept with all that it takes to repeat it. Steps are decoded before the
 * side band that comes between them is known; if that side band changes the code, the run is
 * repeated up to the step that was reached, which gives the decoder's state there.
 */
#pragma once

#include "decoder/flow/flow.h"
#include "synth/parallel/thread_code.h"

struct run_capacity {
    size_t steps, time_updates;
};

static inline size_t run_capacity_bytes(struct run_capacity capacity)
{
    return capacity.steps * sizeof(struct step) +
           capacity.time_updates * sizeof(struct time_update);
}

/* A zeroed one is empty. */
struct run {
    struct flow_state *entry;
    struct flow_settings settings;
    struct thread_code code;
    struct flow_output output;
    struct run_capacity capacity;
    void *own_steps, *own_time_updates; /* NULL while the room is lent */
    enum flow_stop stop;
};

/* Also leaves the run empty and ready for use. */
void run_free(struct run *run);
/* Gives an empty run memory that outlives it. It takes its own once a limit asks for more. */
void run_lend_capacity(struct run *run, void *memory, struct run_capacity capacity);
/* Drops the output, and sets the limits of the next. */
void run_set_limits(struct run *run, size_t steps, size_t time_updates);

/* `job` needs only its finder, trace, pause and observer. `state` goes from entry to exit. */
void run_decode(struct run *run, struct flow_job job, struct flow_state *state);
/*
 * Cuts the run at whichever limit comes first, and gives the state there. It is repeated in
 * `scratch`, since other threads may be reading its steps.
 */
void run_repeat(struct run *run, struct run *scratch, struct flow_job job, size_t steps,
                size_t time_updates, struct flow_state *state);
