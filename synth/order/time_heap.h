/* The queues that have steps waiting, earliest first. */
#pragma once

#include "decoder/base/hints.h"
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

/*
 * This is a binary heap. Its places count from 1, so the children of p are 2p and 2p + 1. Queues
 * often have equal times, and their order shows in the output. It is perf's order only as long as
 * entries move exactly as they do here.
 */
static inline struct waiting_queue *time_heap_at(const struct time_heap *heap, size_t place)
{
    return &heap->entries.items[place - 1];
}

/* Puts the entry in the vacant place, or above those of its ancestors that are later. */
static inline void time_heap_sift_up(struct time_heap *heap, size_t vacant,
                                     struct waiting_queue entry)
{
    for (; vacant > 1 && time_heap_at(heap, vacant / 2)->ticks > entry.ticks; vacant /= 2)
        *time_heap_at(heap, vacant) = *time_heap_at(heap, vacant / 2);
    *time_heap_at(heap, vacant) = entry;
}

/* Fills the first place, and each that this empties, from below. Returns the leaf left vacant. */
static inline size_t time_heap_promote_children(struct time_heap *heap)
{
    size_t last = heap->entries.count, vacant = 1;

    while (2 * vacant <= last) {
        size_t child = 2 * vacant;

        /* The second child wins a tie. */
        if (child < last &&
            time_heap_at(heap, child + 1)->ticks <= time_heap_at(heap, child)->ticks)
            child++;
        *time_heap_at(heap, vacant) = *time_heap_at(heap, child);
        vacant = child;
    }
    return vacant;
}

static inline void time_heap_push(struct time_heap *heap, struct queue *queue, uint64_t ticks)
{
    if (UNLIKELY(heap->entries.count == heap->entries.capacity))
        VECTOR_RESERVE(heap->entries, 1);
    time_heap_sift_up(heap, ++heap->entries.count, (struct waiting_queue){ticks, queue});
}

/* Removes the earliest queue. The heap must not be empty. */
static inline struct queue *time_heap_pop(struct time_heap *heap)
{
    struct queue *earliest = time_heap_at(heap, 1)->queue;
    size_t vacant = time_heap_promote_children(heap);
    size_t last = heap->entries.count--;

    if (vacant != last)
        time_heap_sift_up(heap, vacant, *time_heap_at(heap, last));
    return earliest;
}

/* UINT64_MAX if the heap is empty. */
static inline uint64_t time_heap_earliest(const struct time_heap *heap)
{
    return heap->entries.count ? time_heap_at(heap, 1)->ticks : UINT64_MAX;
}
