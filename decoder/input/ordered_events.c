#include "decoder/input/ordered_events.h"

#include "decoder/perf_data/framing.h"

/* A few records are cheaper to copy than their pages are to keep; many are left in the file. */
#define COPY_BUDGET ((size_t)8 << 20)
#define ALLOCATION_OVERHEAD 16

static bool precedes(const struct queued_record *one, const struct queued_record *other)
{
    return one->time != other->time ? one->time < other->time : one->arrival < other->arrival;
}

void ordered_events_add(struct ordered_events *queue, const struct raw_record *raw, uint64_t time)
{
    struct queued_record added = {time, queue->arrivals++, raw->offset, raw->bytes.data, NULL};
    size_t place = queue->heap.count;

    if (queue->copied < COPY_BUDGET || !byte_source_holds(raw->source, raw->bytes)) {
        added.copy = memcpy(reallocate(NULL, raw->bytes.size, 1), added.bytes, raw->bytes.size);
        added.bytes = added.copy;
        queue->copied += raw->bytes.size + ALLOCATION_OVERHEAD;
    }
    if (!place || time > queue->newest)
        queue->newest = time;
    VECTOR_PUSH(queue->heap, added);
    for (; place && precedes(&added, &queue->heap.items[(place - 1) / 2]); place = (place - 1) / 2)
        queue->heap.items[place] = queue->heap.items[(place - 1) / 2];
    queue->heap.items[place] = added;
}

void ordered_events_finish_round(struct ordered_events *queue)
{
    if (!queue->heap.count)
        return;
    queue->flush_limit = queue->round_newest;
    queue->round_newest = queue->newest;
}

void ordered_events_flush_all(struct ordered_events *queue)
{
    queue->flush_limit = UINT64_MAX;
}

static void remove_first(struct ordered_events *queue)
{
    struct queued_record *heap = queue->heap.items;
    size_t count = --queue->heap.count, place = 0;

    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &heap[count]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = heap[count];
}

bool ordered_events_take(struct ordered_events *queue, struct raw_record *raw)
{
    const struct queued_record *first = queue->heap.items;
    bool full = queue->copied + queue->heap.count * sizeof(*first) > QUEUE_MEMORY_LIMIT;
    size_t size;

    free(queue->last_copy);
    queue->last_copy = NULL;
    if (!queue->heap.count || (first->time > queue->flush_limit && !full)) {
        queue->flush_limit = 0; /* a record that comes late waits for the next round */
        return false;
    }
    queue->overflowed |= first->time > queue->flush_limit;
    size = stated_size(first->bytes);
    *raw = (struct raw_record){.bytes = {first->bytes, size}, .offset = first->offset};
    queue->last_copy = first->copy;
    if (first->copy)
        queue->copied -= size + ALLOCATION_OVERHEAD;
    remove_first(queue);
    return true;
}

void ordered_events_free(struct ordered_events *queue)
{
    VECTOR_EACH (record, queue->heap)
        free(record->copy);
    VECTOR_FREE(queue->heap);
    free(queue->last_copy);
    *queue = (struct ordered_events){0};
}
