/* The threads of a run that is being captured: their order, and how far each can be trusted. */
#pragma once

#include "decoder/flow/step.h"
#include "synth/diff/run.h"

struct listed_thread {
    struct run_thread *thread;
    uint32_t creation, arrival;
    uint64_t confirmed_steps; /* a PSB has since agreed with the decoder on where it was */
};

/* Zeroed but for the run, it is empty. */
struct roster {
    struct traced_run *run;
    VECTOR(struct listed_thread *) threads; /* the caller's */
    enum gap_cause gap_of_all;              /* any thread may have run unseen */
};

/* Adds a thread to the run, and fills in `listed`. Threads end up in order of `creation`. */
void roster_add(struct roster *roster, struct listed_thread *listed, uint32_t creation);
/* Trace is missing from here on, though the decoder has seen no fault. */
void roster_note_gap(struct roster *roster, const struct listed_thread *listed);
/* `cpu` is -1 if the trace is the thread's own. */
void roster_note_error(struct roster *roster, const struct listed_thread *listed, int32_t cpu,
                       enum trace_fault fault);
/* Settles the run's threads. `flaw` is as for capture_finish(). */
void roster_finish(struct roster *roster, enum gap_cause flaw);
void roster_free(struct roster *roster);
