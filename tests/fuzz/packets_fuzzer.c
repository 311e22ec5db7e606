/* Bytes as a trace: the packet reader and writer, the dump, and the query decoder. */
#include "decoder/base/alloc.h"
#include "decoder/query/query.h"
#include "output/dump/packet_text.h"
#include "output/dump/query_text.h"
#include "tests/fuzz/fuzzer.h"

#include <assert.h>

static void check_round_trip(const uint8_t *at, const uint8_t *end, enum packet_context context)
{
    enum packet_context writing = context, rereading = context;
    uint8_t bytes[PACKET_MAX_LENGTH];
    struct packet first, second;

    if (packet_read(at, end, &context, &first) != PACKET_OK)
        return;

    size_t length = packet_write(bytes, &writing, &first);
    enum packet_status status = packet_read(bytes, bytes + length, &rereading, &second);

    assert(status == PACKET_OK && writing == context && rereading == context);
    assert(first.kind == second.kind && first.payload == second.payload &&
           first.detail == second.detail && first.has_ip == second.has_ip);
}

static void dump(struct bytes trace, struct text *text)
{
    enum packet_context context = CONTEXT_NO_BLOCK;

    for (size_t at = 0; at < trace.size; text->size = 0) {
        check_round_trip(trace.data + at, trace.data + trace.size, context);
        at += packet_dump_line(text, at, trace.data + at, trace.data + trace.size, &context);
    }
}

static void drain(struct query *query, struct text *text)
{
    for (const struct query_item *item; (item = query_next(query)); text->size = 0)
        query_item_text(text, 0, item);
}

/* Each buffer is freed once it is drained, as those of a pipe are. */
static void query_in_buffers(struct query *query, struct bytes trace, size_t buffer_size,
                             struct text *text)
{
    for (size_t at = 0; at < trace.size; at += buffer_size) {
        size_t size = trace.size - at < buffer_size ? trace.size - at : buffer_size;
        uint8_t *buffer = memcpy(allocate(size, 1), trace.data + at, size);

        query_feed(query, (struct bytes){buffer, size}, at);
        drain(query, text);
        free(buffer);
    }
    query_finish(query);
    drain(query, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct packet_fuzz_settings settings;

    if (size < sizeof(settings))
        return 0;
    memcpy(&settings, data, sizeof(settings));

    struct bytes trace = {data + sizeof(settings), size - sizeof(settings)};
    struct text text = {0};
    struct query *query = query_new(&(struct query_options){
        .timing = {settings.ticks_numerator, settings.ticks_denominator, settings.mtc_shift & 0xf,
                   settings.nominal_ratio, .keep_calibration = settings.mtc_shift & 0x10},
        .errata = settings.errata,
    });

    dump(trace, &text);
    query_in_buffers(query, trace, 1 + (size_t)settings.buffer_size, &text);
    query_feed(query, trace, 0);
    if (query_sync_backward(query, trace.size) && query_sync_at(query, query_offset(query)))
        drain(query, &text);
    query_free(query);
    text_free(&text);
    return 0;
}
