/* The trace of one CPU or thread, as the decoder sees it. */
#pragma once

#include "decoder/input/aux_queue.h"

/* The buffers that a decoder may read: those with an index from `first` up to `end`. */
struct trace {
    const struct aux_buffer *buffers; /* begins with the one whose index is `first` */
    size_t first, end;
};

static inline const struct aux_buffer *trace_buffer(const struct trace *trace, size_t index)
{
    return &trace->buffers[index - trace->first];
}
