#include "synth/order/queue_trace.h"

/* Each release is a system call, so a part of a buffer waits until it is this large. */
#define RELEASE_BYTES (256 << 10)

void queue_trace_free(struct queue_trace *trace)
{
    VECTOR_FREE(trace->buffers);
}

void queue_trace_add(struct queue_trace *trace, struct recording *recording,
                     const struct trace_setup *setup, const struct auxtrace_record *record,
                     struct trace_totals *totals)
{
    struct bytes earlier = trace->queue.last;
    struct aux_buffer buffer = aux_queue_add(&trace->queue, record->data, record->reference,
                                             aux_overlap_of(setup->timing.sampled, setup->has_tsc));

    /* The search for an overlap has brought both into memory, long before they are decoded. */
    if (earlier.size && setup->timing.sampled) {
        recording_release(recording, earlier);
        recording_release(recording, record->data);
    }
    totals->queues += !trace->buffers.count;
    totals->bytes += buffer.data.size;
    buffer.number = ++totals->buffers;
    if (buffer.data.size)
        trace->last_with_data = trace->buffers.count;
    VECTOR_PUSH(trace->buffers, buffer);
    trace->readable.buffers = trace->buffers.items;
    if (!setup->aux_samples || setup->snapshots || setup->timing.timed)
        queue_trace_allow_next(trace);
}

void queue_trace_allow_next(struct queue_trace *trace)
{
    if (trace->readable.end < trace->buffers.count)
        trace->readable.end++;
}

uint64_t queue_trace_release(struct queue_trace *trace, struct recording *recording,
                             struct trace_position position)
{
    struct trace_position *released = &trace->released;
    uint64_t bytes = 0;

    while (released->buffer < position.buffer && released->buffer < trace->last_with_data) {
        const struct aux_buffer *buffer = &trace->buffers.items[released->buffer];

        recording_release(recording, buffer->recorded);
        recording_discard(recording, buffer->recorded);
        bytes += buffer->data.size - released->offset;
        *released = (struct trace_position){released->buffer + 1, 0};
    }
    if (released->buffer == position.buffer &&
        position.offset >= released->offset + RELEASE_BYTES) {
        const uint8_t *data = trace->buffers.items[position.buffer].data.data;
        struct bytes passed = {data + released->offset, position.offset - released->offset};

        recording_release(recording, passed);
        bytes += passed.size;
        *released = position;
    }
    return bytes;
}
