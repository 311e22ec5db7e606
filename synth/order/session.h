/*
 * One pass over a recording: side band is applied to the machine, the trace is decoded in step
 * with it, and what results goes to a sink, in perf's order.
 */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/blocks/code.h"
#include "synth/setup/itrace.h"
#include "synth/sink/sample.h"

struct branch_run;
struct machine;
struct map;
struct recording;
struct worker_pool;

struct time_range {
    uint64_t start, end; /* nanoseconds, inclusive; 0 leaves that side open */
};

struct session_options {
    struct itrace_options itrace;
    /* Decoding skips ahead to these. A sink that wants exact edges drops the samples outside. */
    const struct time_range *ranges;
    size_t range_count;
    bool want_ipc;       /* fill each sample's `ipc`, or each step's cycles */
    bool want_side_band; /* deliver every other record too, as SAMPLE_SIDE_BAND */
    bool stores_samples; /* as perf inject does, which reads no code for them */
    /* The intel-pt.* keys of perf's configuration. */
    bool mispredict_all;
    unsigned max_loops; /* 0 for the default */
    bool errata;
    /* perf's -C: the trace of other CPUs is not decoded. NULL takes all. */
    bool (*wants_cpu)(const void *self, int32_t cpu);
    const void *wants_cpu_self;
    bool decodes_every_cpu; /* after all, though only the errors of those wanted are tallied */
    /* Deliver only part `shard` (from 0) of `shard_count`. A count of 0 delivers everything. */
    unsigned shard, shard_count;
    bool want_earlier_shards; /* deliver what comes before the part too, marked as such */
    /* Threads that may decode ahead, or NULL. They never change the result. */
    struct worker_pool *workers;
    /* Told now and then how many bytes of the recording are behind. May be NULL. */
    void (*progress)(void *self, uint64_t done, uint64_t total);
    void *progress_self;
};

/* `cpu` is -1 for the trace of a thread. */
static inline bool session_wants_trace(const struct session_options *options, int32_t cpu)
{
    return cpu == -1 || !options->wants_cpu || options->wants_cpu(options->wants_cpu_self, cpu);
}

/* Both kinds of sink are called on the thread that runs the session. False or NULL stops it. */
struct sample_sink {
    void *self;
    /*
     * Takes the filled batch, NULL on the first call, and returns an empty one. The recording's
     * events, the synthesized ones included, are complete for all that the batch holds.
     */
    struct sample_batch *(*exchange)(void *self, struct sample_batch *filled);
    /* Returns once all the batches that the sink was given have reached their destination. */
    bool (*drain)(void *self);
    /*
     * May be NULL. Sees a full batch first, and may make room in it by dropping samples or raising
     * its capacity. That keeps the samples that it drops in the nearest cache.
     */
    void (*sift)(void *self, struct sample_batch *full);
    /*
     * May be NULL. Is offered plain branches with their IPC before they are samples. Takes some or
     * none, and adds those that it keeps to the batch, which has room for one at least.
     */
    void (*screen)(void *self, struct sample_batch *batch, struct branch_run *run);
    /* Whether it reads the loans of a batch. It leaves them in the batch that it returns. */
    bool takes_loans;
};

/* Where functions begin and end. Any thread may ask. */
struct function_bounds {
    void *self;
    struct code_extent (*around)(void *self, const struct map *map, uint64_t address);
};

/*
 * For analyses, which need no samples: the decoder's own steps, every taken branch and every error
 * among them. A run of steps belongs to one thread on one CPU, and is valid during the call.
 */
struct step_sink {
    void *self;
    bool (*consume)(void *self, const struct sample_context *context, const struct step *steps,
                    size_t count);
    /* If not NULL, jumps inside a function may be left out, which is most branches. */
    const struct function_bounds *functions;
    bool wants_readings; /* a step wherever the time changes, even at a branch that is not taken */
};

/* Trace errors with one cause. They are counted even when the options do not print them. */
struct fault_tally {
    enum trace_fault fault;
    const struct map *map; /* of FAULT_NO_CODE: the first of its file; NULL if unmapped */
    uint64_t first_ip;
    uint64_t count;
};

/* What the trace can tell about time. */
struct trace_timing {
    bool timed;         /* false when there is no trace, or it is decoded without time */
    bool sampled;       /* snapshots or AUX samples: the trace has no known start or end */
    bool has_cyc;       /* cycles are counted, not estimated from time */
    uint64_t mtc_ticks; /* between MTC packets; 0 without them */
    uint32_t kilohertz_per_cbr;
};

struct session;

/* The recording and the machine are the caller's, and outlive the session. */
struct session *session_new(struct recording *recording, struct machine *machine,
                            const struct session_options *options);
void session_free(struct session *session);

/* A session runs once. Both return true when the sink stopped it. */
bool session_run(struct session *session, const struct sample_sink *sink, struct failure *failure);
bool session_run_steps(struct session *session, const struct step_sink *sink,
                       struct failure *failure);

/* The time of a step. Zero in a timeless trace. */
uint64_t session_nanoseconds(const struct session *session, uint64_t ticks);
struct time_scale session_time_scale(const struct session *session);
uint64_t session_ticks(const struct session *session, uint64_t nanoseconds);

/* These two describe what has been read so far. The tallies are in order of first occurrence. */
const struct fault_tally *session_faults(const struct session *session, size_t *count);
struct trace_timing session_timing(const struct session *session);
/* Whether the recording has announced Intel PT. */
bool session_has_trace(const struct session *session);
