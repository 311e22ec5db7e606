#include "decoder/flow/trace.h"

#include "decoder/packet/psb.h"

/* perf pads each buffer to a multiple of 8 bytes. */
#define PADDING_LIMIT 7

size_t trace_next_psb(struct bytes data, size_t offset)
{
    const uint8_t *psb =
        offset < data.size ? psb_find_first(data.data + offset, data.data + data.size) : NULL;

    return psb ? (size_t)(psb - data.data) : data.size;
}

size_t trace_psb_tsc(struct bytes data, size_t psb, uint64_t *tsc)
{
    enum packet_context context = CONTEXT_NO_BLOCK;
    struct packet packet;

    for (size_t offset = psb;
         packet_read(data.data + offset, data.data + data.size, &context, &packet) == PACKET_OK &&
         packet.kind != PACKET_PSBEND;
         offset += packet.length) {
        if (packet.kind == PACKET_TSC) {
            *tsc = packet.payload;
            return offset;
        }
    }
    return 0;
}

/* Where in `later` the new bytes begin, and whether they follow on from `earlier`. */
struct seam {
    size_t offset;
    bool continues;
};

/* `end` is where the end of `earlier` falls in `later`, if none of `earlier` is padding. */
static struct seam join_at(struct bytes earlier, struct bytes later, size_t end)
{
    size_t padding = PADDING_LIMIT;

    while (padding && earlier.data[earlier.size - padding] == later.data[end - padding])
        padding--;
    return (struct seam){end - padding, true};
}

/* The last PSB+ that has a TSC is a landmark: the same one, or only later ones, are in `later`. */
static struct seam find_seam_by_time(struct bytes earlier, struct bytes later, size_t first_psb)
{
    uint64_t landmark = 0;
    size_t landmark_offset = 0;

    /* The end of the buffer may have cut the last PSB+ short. */
    for (int attempt = 0; !landmark_offset; attempt++) {
        const uint8_t *psb = psb_find_last(earlier.data, earlier.data + earlier.size);

        if (!psb || attempt == 2)
            return (struct seam){first_psb, false};
        landmark_offset = trace_psb_tsc(earlier, (size_t)(psb - earlier.data), &landmark);
        if (!landmark_offset)
            earlier.size = (size_t)(psb - earlier.data);
    }

    size_t tail = earlier.size - landmark_offset;

    for (size_t psb = first_psb; psb < later.size; psb = trace_next_psb(later, psb + 1)) {
        uint64_t tsc;
        size_t offset = trace_psb_tsc(later, psb, &tsc);

        if (offset && tsc == landmark && later.size - offset >= tail)
            return join_at(earlier, later, offset + tail);
        /* The packets hold 56 bits, which may have wrapped. */
        if (offset && (int64_t)((tsc - landmark) << 8) > 0)
            return (struct seam){psb, false};
    }
    return (struct seam){later.size, false};
}

static struct seam find_seam_by_content(struct bytes earlier, struct bytes later, size_t first_psb)
{
    size_t room = later.size - first_psb;

    for (size_t psb = trace_next_psb(earlier, earlier.size > room ? earlier.size - room : 0);
         psb < earlier.size; psb = trace_next_psb(earlier, psb + 1)) {
        size_t tail = earlier.size - psb;
        size_t padding = 0;

        while (padding < PADDING_LIMIT && earlier.data[earlier.size - 1 - padding] == 0)
            padding++;
        if (memcmp(earlier.data + psb, later.data + first_psb, tail - padding) == 0)
            return join_at(earlier, later, first_psb + tail);
    }
    return (struct seam){first_psb, false};
}

struct bytes trace_trim_overlap(struct bytes earlier, struct bytes later, bool has_tsc,
                                bool *continues)
{
    struct seam seam = {trace_next_psb(later, 0), false};

    if (seam.offset < later.size)
        seam = has_tsc ? find_seam_by_time(earlier, later, seam.offset)
                       : find_seam_by_content(earlier, later, seam.offset);
    *continues = seam.continues;
    return (struct bytes){later.data + seam.offset, later.size - seam.offset};
}
