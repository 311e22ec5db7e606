#include "decoder/packet/psb.h"

#include "decoder/packet/iterator.h"

static const uint8_t pattern[PSB_LENGTH] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                            2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

/* Any PSB covers one of the words that lie 8 bytes apart, so only those need a look. */
enum {
    STRIDE = 8,
};

static bool could_be_inside_psb(const uint8_t *word)
{
    return load_u64(word) == load_u64(pattern) || load_u64(word) == load_u64(pattern + 1);
}

static bool is_psb(const uint8_t *at, const uint8_t *end)
{
    return end - at >= PSB_LENGTH && memcmp(at, pattern, PSB_LENGTH) == 0;
}

const uint8_t *psb_find_first(const uint8_t *begin, const uint8_t *end)
{
    for (const uint8_t *group = begin; end - group >= PSB_LENGTH; group += STRIDE) {
        if (!could_be_inside_psb(group + STRIDE))
            continue;
        for (const uint8_t *at = group; at < group + STRIDE; at++)
            if (is_psb(at, end))
                return at;
    }
    return NULL;
}

const uint8_t *psb_find_last(const uint8_t *begin, const uint8_t *end)
{
    for (; end - begin >= PSB_LENGTH; end -= STRIDE) {
        const uint8_t *last = end - PSB_LENGTH;

        if (!could_be_inside_psb(last))
            continue;
        for (ptrdiff_t back = 0; back < STRIDE && back <= last - begin; back++)
            if (is_psb(last - back, end))
                return last - back;
    }
    return NULL;
}

const uint8_t *psb_align(const uint8_t *match, const uint8_t *end)
{
    while (is_psb(match + 2, end))
        match += 2;
    return match;
}

size_t psb_partial_length(const uint8_t *begin, const uint8_t *end)
{
    size_t length = end - begin < PSB_LENGTH ? (size_t)(end - begin) : PSB_LENGTH - 1;

    while (length > 0 && memcmp(end - length, pattern, length) != 0)
        length--;
    return length;
}

bool psb_is_completed_by(struct bytes data, size_t begun)
{
    return begun && data.size >= PSB_LENGTH - begun &&
           memcmp(data.data, pattern + begun, PSB_LENGTH - begun) == 0;
}

size_t psb_next(struct bytes data, size_t offset)
{
    const uint8_t *psb =
        offset < data.size ? psb_find_first(data.data + offset, data.data + data.size) : NULL;

    return psb ? (size_t)(psb - data.data) : data.size;
}

size_t psb_tsc(struct bytes data, size_t psb, uint64_t *tsc)
{
    struct packet_iterator ahead = packets_from(data, psb, CONTEXT_NO_BLOCK);

    if (!packet_find(&ahead, PACKET_BIT(TSC) | PACKET_BIT(PSBEND)) ||
        ahead.packet.kind != PACKET_TSC)
        return 0;
    *tsc = ahead.packet.payload;
    return (size_t)(ahead.at - data.data) - ahead.packet.length;
}

uint64_t psb_cr3(struct bytes data, size_t psb)
{
    struct packet_iterator ahead = packets_from(data, psb, CONTEXT_NO_BLOCK);
    bool found = packet_find(&ahead, PACKET_BIT(PIP) | PACKET_BIT(PSBEND));

    return found && ahead.packet.kind == PACKET_PIP ? packet_cr3(&ahead.packet) : 0;
}
