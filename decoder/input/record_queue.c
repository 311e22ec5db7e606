#include "decoder/input/record_queue.h"

#include "decoder/perf_data/framing.h"

/* A few records are cheaper to copy than their pages are to keep; many are left in the file. */
#define COPY_BUDGET ((size_t)8 << 20)
#define ALLOCATION_OVERHEAD 16

static bool precedes(const struct queued_record *one, const struct queued_record *other)
{
    return one->time != other->time ? one->time < other->time : one->arrival < other->arrival;
}

void record_queue_add(struct record_queue *queue, const struct raw_record *raw, uint64_t time)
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

void record_queue_mark_round(struct record_queue *queue)
{
    if (!queue->heap.count)
        return;
    queue->due = queue->round_newest;
    queue->round_newest = queue->newest;
}

void record_queue_mark_end(struct record_queue *queue)
{
    queue->due = UINT64_MAX;
}

static void remove_first(struct record_queue *queue)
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

bool record_queue_take(struct record_queue *queue, struct raw_record *raw)
{
    const struct queued_record *first = queue->heap.items;
    bool full = queue->copied + queue->heap.count * sizeof(*first) > QUEUE_MEMORY_LIMIT;
    size_t size;

    free(queue->lent);
    queue->lent = NULL;
    if (!queue->heap.count || (first->time > queue->due && !full)) {
        queue->due = 0; /* a record that comes late waits for the next mark */
        return false;
    }
    queue->overflowed |= first->time > queue->due;
    size = stated_size(first->bytes);
    *raw = (struct raw_record){.bytes = {first->bytes, size}, .offset = first->offset};
    queue->lent = first->copy;
    if (first->copy)
        queue->copied -= size + ALLOCATION_OVERHEAD;
    remove_first(queue);
    return true;
}

void record_queue_free(struct record_queue *queue)
{
    VECTOR_EACH (record, queue->heap)
        free(record->copy);
    VECTOR_FREE(queue->heap);
    free(queue->lent);
    *queue = (struct record_queue){0};
}
