/*
 * Puts records in order of time. perf empties each CPU's buffer in turn and then marks a round, so
 * at a mark, nothing still to come is older than the newest record of the round before.
 */
#pragma once

#include "decoder/input/splitter.h"

/* Past this many bytes, the oldest records leave early. */
#define QUEUE_MEMORY_LIMIT ((size_t)128 << 20)

struct queued_record {
    uint64_t time, arrival;
    uint64_t offset;
    const uint8_t *bytes;
    void *copy; /* of the bytes, if the queue owns them */
};

/* A zeroed queue is empty. */
struct record_queue {
    VECTOR(struct queued_record) heap;
    uint64_t arrivals;
    size_t copied;         /* bytes */
    uint64_t newest;       /* time of any record since the queue was last empty */
    uint64_t round_newest; /* the same at the last mark */
    uint64_t due;          /* records up to this time may leave */
    bool overflowed;
    void *lent; /* the copy that left last */
};

void record_queue_add(struct record_queue *queue, const struct raw_record *raw, uint64_t time);
void record_queue_mark_round(struct record_queue *queue);
void record_queue_mark_end(struct record_queue *queue);
/* The next record that is due, without its source. Its bytes last until the next call. */
bool record_queue_take(struct record_queue *queue, struct raw_record *raw);
/* Leaves the queue empty. */
void record_queue_free(struct record_queue *queue);
