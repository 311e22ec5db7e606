/* The AUX buffers of one queue. They are let go of as the decoder passes them, to bound memory. */
#pragma once

#include "decoder/flow/decoder.h"
#include "decoder/input/recording.h"
#include "synth/setup/trace_setup.h"

/* How much trace all queues have had. */
struct trace_totals {
    uint64_t queues, buffers, bytes, bytes_passed;
};

/* A zeroed one is empty. */
struct queue_trace {
    struct aux_queue queue;
    VECTOR(struct aux_buffer) buffers;
    struct trace readable;          /* those that the decoder may read so far */
    size_t last_with_data;          /* its index. The next buffer is compared with it for overlap */
    struct trace_position released; /* all before this has been let go of */
};

void queue_trace_free(struct queue_trace *trace);

/*
 * The buffer is readable at once, unless it is an AUX sample without time. Such a trace is decoded
 * when its sample comes, so it waits for queue_trace_allow_next().
 */
void queue_trace_add(struct queue_trace *trace, struct recording *recording,
                     const struct trace_setup *setup, const struct auxtrace_record *record,
                     struct trace_totals *totals);
void queue_trace_allow_next(struct queue_trace *trace);

/* No thread will read what lies before `position` again. Returns how many bytes it let go of. */
uint64_t queue_trace_release(struct queue_trace *trace, struct recording *recording,
                             struct trace_position position);
