#include "decoder/query/query.h"

#include "decoder/base/alloc.h"
#include "decoder/errata/symptoms.h"
#include "decoder/packet/psb.h"
#include "decoder/query/item_queue.h"

/* A packet may straddle buffers, so the unread bytes are those left over and then `buffer`. */
struct cursor {
    struct bytes buffer;
    uint64_t buffer_offset; /* in the trace */
    size_t position;        /* of the first unread byte in `buffer` */
    size_t leftover;        /* how many bytes at the start of `joined` are from earlier buffers */
    uint8_t joined[3 * PACKET_MAX_LENGTH];
};

struct query {
    struct query_options options;
    struct cursor cursor;
    enum packet_context context;
    bool synchronized;         /* a PSB has been found, so the cursor is at the start of a packet */
    bool finishing;            /* no buffer continues the current one */
    enum erratum next_erratum; /* SKD007 if its workaround has uncovered an OVF at the cursor */
    struct item_queue queue;
};

/* The next unread bytes in one piece: enough for any packet, unless the buffer ends first. */
static inline struct bytes cursor_view(struct cursor *cursor)
{
    size_t size = cursor->buffer.size - cursor->position;
    size_t room = sizeof(cursor->joined) - cursor->leftover;

    if (size == 0)
        return (struct bytes){cursor->joined, cursor->leftover};
    if (cursor->leftover == 0)
        return (struct bytes){cursor->buffer.data + cursor->position, size};
    size = size < room ? size : room;
    memcpy(cursor->joined + cursor->leftover, cursor->buffer.data + cursor->position, size);
    return (struct bytes){cursor->joined, cursor->leftover + size};
}

static void cursor_skip(struct cursor *cursor, size_t count)
{
    if (count < cursor->leftover) {
        cursor->leftover -= count;
        memmove(cursor->joined, cursor->joined + count, cursor->leftover);
    } else {
        cursor->position += count - cursor->leftover;
        cursor->leftover = 0;
    }
}

/* Copies the unread end of the buffer, which the caller may free before it feeds the next. */
static void cursor_save_leftover(struct cursor *cursor)
{
    struct bytes rest = cursor_view(cursor);

    memmove(cursor->joined, rest.data, rest.size);
    cursor->leftover = rest.size;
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
    return query->cursor.buffer_offset + query->cursor.position - query->cursor.leftover;
}

static void restart_at_cursor(struct query *query)
{
    item_queue_restart(&query->queue, &query->options.timing, query->options.errata);
    query->context = CONTEXT_NO_BLOCK;
    query->next_erratum = ERRATUM_NONE;
    query->synchronized = true;
}

static bool restart_at(struct query *query, const uint8_t *psb)
{
    if (!psb)
        return false;
    query->cursor.position = (size_t)(psb - query->cursor.buffer.data);
    query->cursor.leftover = 0;
    restart_at_cursor(query);
    return true;
}

/* The place of a trace offset in the current buffer, or the nearer end if it lies outside. */
static const uint8_t *clamp_to_buffer(const struct cursor *cursor, uint64_t offset)
{
    uint64_t position = offset > cursor->buffer_offset ? offset - cursor->buffer_offset : 0;

    return cursor->buffer.data + (position < cursor->buffer.size ? position : cursor->buffer.size);
}

static const uint8_t *find_psb_from(const struct cursor *cursor, uint64_t offset)
{
    const uint8_t *end = cursor->buffer.data + cursor->buffer.size;
    const uint8_t *match = psb_find_first(clamp_to_buffer(cursor, offset), end);

    return match ? psb_align(match, end) : NULL;
}

bool query_sync_forward(struct query *query, uint64_t offset)
{
    return restart_at(query, find_psb_from(&query->cursor, offset));
}

bool query_sync_at(struct query *query, uint64_t offset)
{
    const struct cursor *cursor = &query->cursor;
    const uint8_t *psb = find_psb_from(cursor, offset);

    return psb && cursor->buffer_offset + (size_t)(psb - cursor->buffer.data) == offset &&
           restart_at(query, psb);
}

bool query_sync_backward(struct query *query, uint64_t offset)
{
    const uint8_t *begin = query->cursor.buffer.data, *end = begin + query->cursor.buffer.size;
    const uint8_t *limit = clamp_to_buffer(&query->cursor, offset);
    const uint8_t *match =
        psb_find_last(begin, end - limit < PSB_LENGTH ? end : limit + PSB_LENGTH - 1);

    /* A PSB is 02 82 eight times. If the pair repeats further, the real PSB is the last eight. */
    while (match && end - match >= PSB_LENGTH + 2 &&
           load_u16(match + PSB_LENGTH) == load_u16(match))
        match = psb_find_last(begin, match + PSB_LENGTH - 1);
    return restart_at(query, match);
}

/* Moves towards the next PSB. False when the bytes have run out. */
static bool seek_psb(struct query *query)
{
    struct cursor *cursor = &query->cursor;
    struct bytes view = cursor_view(cursor);
    const uint8_t *end = view.data + view.size, *match = psb_find_first(view.data, end);
    bool ends_buffer = view.size == cursor->leftover + cursor->buffer.size - cursor->position;

    if (match) {
        match = psb_align(match, end);
        cursor_skip(cursor, (size_t)(match - view.data));
        /* Only the next two bytes show that the pattern ends here; see psb_align(). */
        if (end - match >= PSB_LENGTH + 2) {
            restart_at_cursor(query);
            return true;
        }
    } else {
        cursor_skip(cursor, view.size - psb_partial_length(view.data, end));
    }
    if (ends_buffer)
        cursor_save_leftover(cursor);
    return !ends_buffer;
}

/* A corrupt packet may have covered the start of a PSB, so the search begins a little earlier. */
static void lose_sync(struct query *query)
{
    struct cursor *cursor = &query->cursor;

    if (cursor->leftover == 0)
        cursor->position -= cursor->position < PSB_LENGTH ? cursor->position : PSB_LENGTH - 1;
    query->synchronized = false;
    query->queue.failed = false;
}

/*
 * Under SKD007 an OVF can cut a CYC short, and it takes the byte after the CYC to tell. Under SKZ84
 * a TMA can be corrupt; on other processors, such a TMA is a bad packet.
 */
static enum packet_status check_corruption(struct query *query, struct bytes view,
                                           struct packet *packet)
{
    uint32_t errata = query->options.errata;

    if (errata & ERRATUM_SKD007 && cyc_awaits_next_byte(packet, view) && !query->finishing)
        return PACKET_TRUNCATED;
    if (corrupted_by(packet, view) == ERRATUM_SKZ84 && !(errata & ERRATUM_SKZ84))
        return PACKET_BAD;
    if (skip_corrupted(packet, view, errata) == ERRATUM_SKD007)
        query->next_erratum = ERRATUM_SKD007;
    return packet->length <= view.size ? PACKET_OK : PACKET_TRUNCATED;
}

/* Passes one packet, or an error, to the item queue. False when the bytes have run out. */
static bool read_packet(struct query *query)
{
    struct bytes view = cursor_view(&query->cursor);
    uint64_t offset = query_offset(query);
    enum erratum erratum = query->next_erratum;
    struct packet packet = {0};
    enum packet_status status =
        packet_read(view.data, view.data + view.size, &query->context, &packet);

    query->next_erratum = ERRATUM_NONE;
    if (status == PACKET_OK)
        status = check_corruption(query, view, &packet);

    if (status == PACKET_TRUNCATED && (!query->finishing || view.size == 0)) {
        cursor_save_leftover(&query->cursor);
        return false;
    }
    if (status != PACKET_OK) {
        item_queue_fail(&query->queue, status == PACKET_BAD ? QUERY_BAD_PACKET : QUERY_TRUNCATED,
                        &packet, offset);
        return true;
    }
    item_queue_apply(&query->queue, &packet, offset, erratum);
    /* The packet in error stays unread, because it may be the PSB at which to resume. */
    if (!query->queue.failed)
        cursor_skip(&query->cursor, packet.length);
    return true;
}

const struct query_item *query_next(struct query *query)
{
    const struct query_item *item;

    while (!(item = item_queue_take(&query->queue))) {
        if (query->queue.failed)
            lose_sync(query);
        if (query->synchronized ? read_packet(query) : seek_psb(query))
            continue;
        if (!query->finishing)
            return NULL;
        query->finishing = query->synchronized = false;
        query->cursor.leftover = 0;
        item_queue_finish(&query->queue);
    }
    return item;
}
