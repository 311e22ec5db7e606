#include "decoder/query/query.h"

#include "decoder/base/alloc.h"
#include "decoder/errata/symptoms.h"
#include "decoder/packet/psb.h"
#include "decoder/query/item_queue.h"

/* The bytes ahead: those left over from earlier buffers, then the rest of the current one. */
struct cursor {
    struct bytes buffer;
    uint64_t buffer_offset;
    size_t position;
    size_t carried;
    uint8_t joined[3 * PACKET_MAX_LENGTH];
};

struct query {
    struct query_options options;
    struct cursor cursor;
    enum packet_context context;
    bool synchronized, finishing;
    enum erratum repaired; /* a workaround that bears on the next packet */
    struct item_queue queue;
};

/* The bytes ahead, contiguous. They hold a whole packet unless the buffer ends first. */
static struct bytes cursor_view(struct cursor *cursor)
{
    size_t size = cursor->buffer.size - cursor->position;
    size_t room = sizeof(cursor->joined) - cursor->carried;

    if (size == 0)
        return (struct bytes){cursor->joined, cursor->carried};
    if (cursor->carried == 0)
        return (struct bytes){cursor->buffer.data + cursor->position, size};
    size = size < room ? size : room;
    memcpy(cursor->joined + cursor->carried, cursor->buffer.data + cursor->position, size);
    return (struct bytes){cursor->joined, cursor->carried + size};
}

static void cursor_skip(struct cursor *cursor, size_t count)
{
    if (count < cursor->carried) {
        cursor->carried -= count;
        memmove(cursor->joined, cursor->joined + count, cursor->carried);
    } else {
        cursor->position += count - cursor->carried;
        cursor->carried = 0;
    }
}

/* Saves the last few bytes of the buffer for when the next has come. */
static void cursor_carry(struct cursor *cursor)
{
    struct bytes rest = cursor_view(cursor);

    memmove(cursor->joined, rest.data, rest.size);
    cursor->carried = rest.size;
    cursor->position = cursor->buffer.size;
}

struct query *query_new(const struct query_options *options)
{
    struct query *query = NEW(struct query);

    query->options = *options;
    return query;
}

void query_free(struct query *query)
{
    free(query);
}

void query_feed(struct query *query, struct bytes buffer, uint64_t offset)
{
    query->cursor.buffer = buffer;
    query->cursor.buffer_offset = offset;
    query->cursor.position = 0;
}

void query_finish(struct query *query)
{
    query->finishing = true;
}

uint64_t query_offset(const struct query *query)
{
    return query->cursor.buffer_offset + query->cursor.position - query->cursor.carried;
}

static void start_here(struct query *query)
{
    item_queue_restart(&query->queue, &query->options.timing, query->options.errata);
    query->context = CONTEXT_NO_BLOCK;
    query->repaired = ERRATUM_NONE;
    query->synchronized = true;
}

static bool start_at(struct query *query, const uint8_t *psb)
{
    if (!psb)
        return false;
    query->cursor.position = (size_t)(psb - query->cursor.buffer.data);
    query->cursor.carried = 0;
    start_here(query);
    return true;
}

/* The byte of the current buffer that is nearest to a trace offset. */
static const uint8_t *nearest(const struct cursor *cursor, uint64_t offset)
{
    uint64_t position = offset > cursor->buffer_offset ? offset - cursor->buffer_offset : 0;

    return cursor->buffer.data + (position < cursor->buffer.size ? position : cursor->buffer.size);
}

static const uint8_t *find_forward(const struct cursor *cursor, uint64_t offset)
{
    const uint8_t *end = cursor->buffer.data + cursor->buffer.size;
    const uint8_t *match = psb_find_first(nearest(cursor, offset), end);

    return match ? psb_align(match, end) : NULL;
}

bool query_sync_forward(struct query *query, uint64_t offset)
{
    return start_at(query, find_forward(&query->cursor, offset));
}

bool query_sync_at(struct query *query, uint64_t offset)
{
    const struct cursor *cursor = &query->cursor;
    const uint8_t *psb = find_forward(cursor, offset);

    return psb && cursor->buffer_offset + (size_t)(psb - cursor->buffer.data) == offset &&
           start_at(query, psb);
}

bool query_sync_backward(struct query *query, uint64_t offset)
{
    const uint8_t *begin = query->cursor.buffer.data, *end = begin + query->cursor.buffer.size;
    const uint8_t *limit = nearest(&query->cursor, offset);
    const uint8_t *match =
        psb_find_last(begin, end - limit < PSB_LENGTH ? end : limit + PSB_LENGTH - 1);

    /* A match whose run of the pattern goes on is only the lead-in to a later PSB. */
    while (match && end - match >= PSB_LENGTH + 2 &&
           load_u16(match + PSB_LENGTH) == load_u16(match))
        match = psb_find_last(begin, match + PSB_LENGTH - 1);
    return start_at(query, match);
}

/* Moves towards the next PSB. False when the bytes have run out. */
static bool seek_psb(struct query *query)
{
    struct cursor *cursor = &query->cursor;
    struct bytes view = cursor_view(cursor);
    const uint8_t *end = view.data + view.size, *match = psb_find_first(view.data, end);
    bool last_view = view.size == cursor->carried + cursor->buffer.size - cursor->position;

    if (match) {
        match = psb_align(match, end);
        cursor_skip(cursor, (size_t)(match - view.data));
        /* The next two bytes could still prolong the pattern. */
        if (end - match >= PSB_LENGTH + 2) {
            start_here(query);
            return true;
        }
    } else {
        cursor_skip(cursor, view.size - psb_partial_length(view.data, end));
    }
    if (last_view)
        cursor_carry(cursor);
    return !last_view;
}

/* Damage may have made a packet that ate the start of a PSB, so the search starts a little back. */
static void lose_sync(struct query *query)
{
    struct cursor *cursor = &query->cursor;

    if (cursor->carried == 0)
        cursor->position -= cursor->position < PSB_LENGTH ? cursor->position : PSB_LENGTH - 1;
    query->synchronized = false;
    query->queue.failed = false;
}

/* Decides on a CYC or TMA that an erratum may have corrupted. */
static enum packet_status check_corruption(struct query *query, struct bytes view,
                                           struct packet *packet)
{
    uint32_t errata = query->options.errata;

    if (errata & ERRATUM_SKD007 && cyc_awaits_next_byte(packet, view) && !query->finishing)
        return PACKET_TRUNCATED;
    if (corrupted_by(packet, view) == ERRATUM_SKZ84 && !(errata & ERRATUM_SKZ84))
        return PACKET_BAD;
    if (skip_corrupted(packet, view, errata) == ERRATUM_SKD007)
        query->repaired = ERRATUM_SKD007;
    return packet->length <= view.size ? PACKET_OK : PACKET_TRUNCATED;
}

/* Hands one packet, or an error, to the item queue. False when the bytes have run out. */
static bool read_packet(struct query *query)
{
    struct bytes view = cursor_view(&query->cursor);
    uint64_t offset = query_offset(query);
    enum erratum repaired = query->repaired;
    struct packet packet = {0};
    enum packet_status status =
        packet_read(view.data, view.data + view.size, &query->context, &packet);

    query->repaired = ERRATUM_NONE;
    if (status == PACKET_OK)
        status = check_corruption(query, view, &packet);

    if (status == PACKET_TRUNCATED && (!query->finishing || view.size == 0)) {
        cursor_carry(&query->cursor);
        return false;
    }
    if (status != PACKET_OK) {
        item_queue_fail(&query->queue, status == PACKET_BAD ? QUERY_BAD_PACKET : QUERY_TRUNCATED,
                        &packet, offset);
        return true;
    }
    item_queue_apply(&query->queue, &packet, offset, repaired);
    /* A PSB that came too early is still the place to resume. */
    if (!query->queue.failed)
        cursor_skip(&query->cursor, packet.length);
    return true;
}

bool query_next(struct query *query, struct query_item *item)
{
    while (!item_queue_take(&query->queue, item)) {
        if (query->queue.failed)
            lose_sync(query);
        if (query->synchronized ? read_packet(query) : seek_psb(query))
            continue;
        if (!query->finishing)
            return false;
        query->finishing = query->synchronized = false;
        query->cursor.carried = 0;
        item_queue_finish(&query->queue);
    }
    return true;
}
