/* The trace of one CPU or thread: the AUX buffers that were recorded, with no byte twice. */
#pragma once

#include "decoder/base/bytes.h"

#include <stdbool.h>

struct trace_piece {
    struct bytes data;  /* may be empty */
    uint64_t position;  /* how many bytes the earlier pieces hold */
    uint64_t reference; /* a TSC from soon after its end */
    uint64_t number;    /* unique in the recording, from 1 */
    bool continues;     /* nothing is missing between the last piece with data and this one */
};

/* The pieces that a decoder may read: those with an index from `first` up to `end`. */
struct trace {
    const struct trace_piece *pieces; /* begins with the one whose index is `first` */
    size_t first, end;
};

static inline const struct trace_piece *trace_piece_at(const struct trace *trace, size_t index)
{
    return &trace->pieces[index - trace->first];
}

/* The offset of the first PSB at or after `offset`, or the size of the data. */
size_t trace_next_psb(struct bytes data, size_t offset);
/* The offset of the TSC packet in the PSB+ at `psb`, or 0 if it has none. */
size_t trace_psb_tsc(struct bytes data, size_t psb, uint64_t *tsc);

/*
 * Snapshots and AUX samples copy a ring buffer, so `later` may begin with bytes that `earlier`
 * ends with. Returns the part of `later` that is new and can be decoded.
 */
struct bytes trace_trim_overlap(struct bytes earlier, struct bytes later, bool has_tsc,
                                bool *continues);
