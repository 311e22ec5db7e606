#include "decoder/input/aux_queue.h"

#include "decoder/packet/psb.h"
#include "decoder/time/clock.h"

/* perf pads each buffer to a multiple of 8 bytes. */
#define PADDING_LIMIT 7

/* The offset of the last PSB, or the size of the data. */
static size_t last_psb(struct bytes data)
{
    const uint8_t *psb = data.size ? psb_find_last(data.data, data.data + data.size) : NULL;

    return psb ? (size_t)(psb - data.data) : data.size;
}

/* Where in `later` the new bytes begin, and whether they follow on from `earlier`. */
struct overlap {
    size_t offset;
    bool continues;
};

/*
 * `earlier` ends at offset `end` of `later`. Its last bytes may be padding, in whose place `later`
 * has trace, so the overlap ends where the two first differ.
 */
static struct overlap overlap_without_padding(struct bytes earlier, struct bytes later, size_t end)
{
    size_t padding = PADDING_LIMIT;

    while (padding && earlier.data[earlier.size - padding] == later.data[end - padding])
        padding--;
    return (struct overlap){end - padding, true};
}

/* The 56 bits may wrap, so "after" means less than half of their range ahead. */
static bool tsc_is_after(uint64_t tsc, uint64_t other)
{
    uint64_t ahead = (tsc - other) % TSC_WRAP;

    return ahead != 0 && ahead < TSC_WRAP / 2;
}

/* The TSC packet in a buffer's last PSB+. */
struct last_tsc {
    uint64_t tsc;
    size_t offset; /* 0 if there is none */
};

/* The end of a copy may cut a PSB+ short before its TSC. If so, takes that PSB+ off `data`. */
static struct last_tsc trim_to_last_tsc(struct bytes *data)
{
    struct last_tsc last = {0};
    size_t psb = last_psb(*data);

    if (psb < data->size && !psb_tsc(*data, psb, &last.tsc)) {
        data->size = psb;
        psb = last_psb(*data);
    }
    if (psb < data->size)
        last.offset = psb_tsc(*data, psb, &last.tsc);
    return last;
}

/* Two PSB+ with the same TSC are copies of one, so they show how the buffers line up. */
static struct overlap find_overlap_by_tsc(struct bytes earlier, struct bytes later,
                                          size_t first_psb)
{
    struct last_tsc last = trim_to_last_tsc(&earlier);

    if (!last.offset)
        return (struct overlap){first_psb, false};

    size_t tail = earlier.size - last.offset;

    for (size_t psb = first_psb; psb < later.size; psb = psb_next(later, psb + 1)) {
        uint64_t tsc;
        size_t offset = psb_tsc(later, psb, &tsc);

        if (!offset)
            continue;
        if (tsc == last.tsc && later.size - offset >= tail)
            return overlap_without_padding(earlier, later, offset + tail);
        if (tsc_is_after(tsc, last.tsc))
            return (struct overlap){psb, false};
    }
    return (struct overlap){later.size, false};
}

/* How many of the last bytes may be padding. */
static size_t trailing_padding(struct bytes data)
{
    size_t count = 0;

    while (count < PADDING_LIMIT && count < data.size && !data.data[data.size - 1 - count])
        count++;
    return count;
}

/*
 * Without TSC, only the bytes show how the buffers line up. The first PSB of `later` is a copy of
 * one in `earlier` if all that follows that one is the same. The longest such overlap counts.
 */
static struct overlap find_overlap_by_bytes(struct bytes earlier, struct bytes later,
                                            size_t first_psb)
{
    size_t padding = trailing_padding(earlier);
    size_t longest = later.size - first_psb;
    size_t start = earlier.size > longest ? earlier.size - longest : 0;

    for (size_t psb = psb_next(earlier, start); psb < earlier.size;
         psb = psb_next(earlier, psb + 1)) {
        size_t tail = earlier.size - psb;

        if (memcmp(earlier.data + psb, later.data + first_psb, tail - padding) == 0)
            return overlap_without_padding(earlier, later, first_psb + tail);
    }
    return (struct overlap){first_psb, false};
}

static struct overlap find_overlap(const struct aux_queue *queue, struct bytes later,
                                   enum aux_overlap kind)
{
    if (kind == OVERLAP_NONE || !queue->last.size)
        return (struct overlap){0, kind == OVERLAP_NONE && queue->size};

    size_t psb = psb_next(later, 0);

    if (psb == later.size)
        return (struct overlap){psb, false};
    return kind == OVERLAP_BY_TSC ? find_overlap_by_tsc(queue->last, later, psb)
                                  : find_overlap_by_bytes(queue->last, later, psb);
}

struct aux_buffer aux_queue_add(struct aux_queue *queue, struct bytes data, uint64_t reference,
                                enum aux_overlap kind)
{
    struct overlap overlap = find_overlap(queue, data, kind);
    struct aux_buffer buffer = {
        .data = data,
        .recorded = data,
        .position = queue->size,
        .reference = reference,
        .continues = overlap.continues,
    };

    if (overlap.offset)
        buffer.data = (struct bytes){data.data + overlap.offset, data.size - overlap.offset};
    if (buffer.data.size)
        queue->last = data;
    queue->size += buffer.data.size;
    return buffer;
}
