/*
 * The flow decoder: follows a trace through the code, and outputs the steps that were taken. It
 * works in runs, and keeps nothing between them but the state that it is given.
 */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/blocks/block_cache.h"
#include "decoder/flow/state.h"
#include "decoder/flow/trace.h"

#define DEFAULT_MAX_LOOPS 100000

enum flow_sampling {
    SAMPLING_OFF,
    SAMPLING_INSTRUCTIONS,
    SAMPLING_TICKS, /* an instruction counts as a tick until the next timing packet */
};

struct flow_settings {
    struct clock_settings clock;
    /* How the trace was recorded. */
    bool branches; /* BranchEn */
    bool return_compression;
    bool cyc_threshold; /* CYC packets can be held back, so not every packet has one */
    bool event_trace;
    bool fup_after_branch; /* Goldmont can give the address after the interrupted branch */
    uint32_t errata;       /* those to work around: enum erratum */
    /* What to make of it. */
    uint16_t wanted;   /* a plain branch is output only if it has one of these flags */
    bool reports_time; /* every branch at which the time changes is output, even if not taken */
    unsigned quick;    /* 1 walks no code, and 2 reads only PSB+ */
    enum flow_sampling sampling;
    uint64_t period; /* a power of two, for SAMPLING_TICKS */
    enum cycle_counting cycles;
    bool pebs;
    /* Estimate the time of errors, and of entries to the user space below this; 0 for neither. */
    uint64_t kernel_start;
    uint32_t max_loops;
};

/* A point where the time of the steps changed, whether or not the step there was output. */
struct time_update {
    uint64_t ticks;
    uint32_t steps_before, steps_after;
};

/* A run fills the arrays from their start, and stops as soon as either count reaches its limit. */
struct flow_output {
    struct step *steps;
    struct time_update *time_updates;
    size_t step_count, step_limit;
    size_t time_update_count, time_update_limit;
    uint64_t latest_ticks; /* no time update is later; the last need not be the latest */
    /*
     * The indexes of all steps that may not be routine. A routine step has no detail, belongs to
     * the host, and is a wanted branch or, with a period of one, the next instruction.
     */
    VECTOR(uint32_t) special_steps;
    struct cycle_journal deferred_cycles;
    struct arena details;
    bool saw_end; /* more trace would have changed what the run did last */
};

/* Tells a log what the decoder reads, and why it reports a fault. */
struct flow_observer {
    void *self;
    void (*packet)(void *self, uint64_t position, const uint8_t *bytes,
                   const struct packet *packet);
    void (*trouble)(void *self, const char *reason, uint64_t ip);
};

struct flow_job {
    const struct flow_settings *settings;
    const struct code_source *code;
    struct block_finder *finder;
    struct trace trace;
    /* Unless the offset is 0, pause between packets once this buffer is read up to it. */
    size_t pause_buffer, pause_offset;
    const struct flow_observer *observer; /* may be NULL */
};

enum flow_stop {
    FLOW_FULL,
    FLOW_PAUSED,
    /*
     * There is no code at `missing_ip`. The next run looks again, unless the state has a verdict.
     */
    FLOW_NEEDS_CODE,
    FLOW_END,
};

enum flow_stop flow_run(const struct flow_job *job, struct flow_state *state,
                        struct flow_output *output);

void flow_state_init(struct flow_state *state);
void flow_state_free(struct flow_state *state);
/* `copy` has been initialized. */
void flow_state_copy(struct flow_state *copy, const struct flow_state *state);
/* Whether a guess from flow_state_guess() can ever become equivalent to the truth. */
bool flow_can_guess(const struct flow_settings *settings);
/* Turns an earlier state of the same trace into a guess at the PSB at `offset` in `buffer`. */
void flow_state_guess(struct flow_state *state, const struct trace *trace, size_t buffer,
                      size_t offset);

/* To be called where the guess is to join the truth, before it is decoded on from there. */
void flow_prepare_join(struct flow_state *guess, const struct flow_settings *settings);
/*
 * Whether the truth would have gone on as the run from `entry` to `exit` did. If so, completes all
 * three of them with what the guess left open. May restate the truth, to no other effect.
 */
bool flow_join(struct flow_state *truth, struct flow_state *entry, struct flow_state *exit,
               struct flow_output *output, const struct flow_settings *settings);

/* Before such a join: whether it will fail because tracing had or had not paused in the window. */
bool flow_misguessed_pause(const struct flow_state *truth, const struct flow_state *entry,
                           const struct flow_state *exit);

/* The time that the instructions since the last timing packet suggest. */
uint64_t flow_estimate_time(const struct flow_state *state, const struct flow_settings *settings);

/* Is told of trace that was looked at and passed over, which need not stay in memory. */
struct skip_observer {
    void *self;
    void (*passed)(void *self, struct bytes data);
};

/*
 * Moves on to the last PSB before `ticks`, but not past one that has no time. False if trying again
 * from further on would be of no use.
 */
bool flow_skip_ahead(struct flow_state *state, const struct trace *trace, uint64_t ticks,
                     struct skip_observer observer);
