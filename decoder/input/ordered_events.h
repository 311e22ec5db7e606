/*
 * Sorts records by time, with the same result as perf. perf record empties each CPU's buffer in
 * turn and then writes FINISHED_ROUND. After that record, nothing still to come is older than the
 * newest record of the round before, so records up to that time can be flushed.
 */
#pragma once

#include "decoder/input/record_reader.h"

/* Past this many bytes, the oldest records leave early. */
#define QUEUE_MEMORY_LIMIT ((size_t)128 << 20)

struct queued_record {
    uint64_t time, arrival;
    uint64_t offset;
    const uint8_t *bytes;
    void *copy; /* of the bytes, if the queue owns them */
};

/* A zeroed queue is empty. */
struct ordered_events {
    VECTOR(struct queued_record) heap;
    uint64_t arrivals;
    size_t copied;         /* bytes */
    uint64_t newest;       /* time of any record since the queue was last empty */
    uint64_t round_newest; /* the same at the last FINISHED_ROUND */
    uint64_t flush_limit;  /* records up to this time may leave */
    bool overflowed;
    void *last_copy; /* of the record taken last; the next take frees it */
};

void ordered_events_add(struct ordered_events *queue, const struct raw_record *raw, uint64_t time);
void ordered_events_finish_round(struct ordered_events *queue);
void ordered_events_flush_all(struct ordered_events *queue);
/* The next record that may be flushed, without its source. Its bytes last until the next call. */
bool ordered_events_take(struct ordered_events *queue, struct raw_record *raw);
/* Leaves the queue empty. */
void ordered_events_free(struct ordered_events *queue);
