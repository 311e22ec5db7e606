/* Joins the AUX buffers of one CPU or thread into its trace, with no byte twice. */
#pragma once

#include "decoder/base/bytes.h"

#include <stdbool.h>

/* Snapshots and AUX samples copy a ring buffer, so one may begin with the end of the last. */
enum aux_overlap {
    OVERLAP_NONE,
    OVERLAP_BY_TSC,
    OVERLAP_BY_BYTES, /* for a trace without TSC packets */
};

static inline enum aux_overlap aux_overlap_of(bool is_copy, bool has_tsc)
{
    return !is_copy ? OVERLAP_NONE : has_tsc ? OVERLAP_BY_TSC : OVERLAP_BY_BYTES;
}

/* A zeroed one is empty. */
struct aux_queue {
    struct bytes last; /* the latest buffer that had new trace; it must stay readable */
    uint64_t size;     /* of the trace so far */
};

struct aux_buffer {
    struct bytes data;     /* the end of `recorded` that is new and can be decoded; may be empty */
    struct bytes recorded; /* all of its bytes, with any overlap */
    uint64_t position;     /* how many bytes the earlier buffers hold */
    uint64_t reference;    /* a TSC from soon after its end; 0 if unknown */
    uint64_t number;       /* for the caller to set: unique in the recording, from 1 */
    bool continues;        /* nothing is missing between the last buffer with data and this one */
};

struct aux_buffer aux_queue_add(struct aux_queue *queue, struct bytes data, uint64_t reference,
                                enum aux_overlap kind);
