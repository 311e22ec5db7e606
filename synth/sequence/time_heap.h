/*
 * The queues that have steps waiting, earliest first. Equal times are common, and which queue then
 * goes first shows in the output, so this is the variant of a binary heap that perf's order
 * implies: a hole sinks to the bottom, to the right on a tie, and the last entry rises from there.
 */
#pragma once

#include "decoder/base/vector.h"

#include <stdint.h>

struct waiting_queue {
    uint64_t ticks;
    struct queue *queue;
};

/* A zeroed heap is empty. */
struct time_heap {
    VECTOR(struct waiting_queue) entries;
};

static inline void time_heap_rise(struct waiting_queue *entries, size_t hole,
                                  struct waiting_queue entry)
{
    for (; hole && entries[(hole - 1) / 2].ticks > entry.ticks; hole = (hole - 1) / 2)
        entries[hole] = entries[(hole - 1) / 2];
    entries[hole] = entry;
}

static inline void time_heap_push(struct time_heap *heap, struct queue *queue, uint64_t ticks)
{
    VECTOR_RESERVE(heap->entries, 1);
    time_heap_rise(heap->entries.items, heap->entries.count++,
                   (struct waiting_queue){ticks, queue});
}

/* UINT64_MAX when the heap is empty. */
static inline uint64_t time_heap_earliest(const struct time_heap *heap)
{
    return heap->entries.count ? heap->entries.items[0].ticks : UINT64_MAX;
}

static inline struct queue *time_heap_pop(struct time_heap *heap)
{
    struct waiting_queue *entries = heap->entries.items;
    struct queue *earliest = entries[0].queue;
    size_t last = --heap->entries.count;
    size_t hole = 0;

    for (size_t right = 2; right <= last; right = 2 * hole + 2) {
        size_t child = right - (entries[right - 1].ticks < entries[right].ticks);

        entries[hole] = entries[child];
        hole = child;
    }
    /* An only child is the last entry, and takes its parent's place whatever lies above. */
    if (2 * hole + 1 == last)
        entries[hole] = entries[last];
    else
        time_heap_rise(entries, hole, entries[last]);
    return earliest;
}
