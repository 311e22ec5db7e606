#include "decoder/input/splitter.h"

#include "decoder/input/layout.h"

#include <inttypes.h>

/* Leaves room for the types that newer versions of perf will add. */
#define RECORD_TYPE_LIMIT 128
#define UNPACK_SIZE ((size_t)1 << 17)

static enum read_result damaged(const struct splitter *splitter, uint64_t offset, const char *why,
                                struct failure *failure)
{
    fail(failure, "%s: damaged record at offset %#" PRIx64 ": %s", splitter->source->name, offset,
         why);
    return READ_FAILED;
}

static size_t record_size(struct bytes header)
{
    return load_u16(header.data + offsetof(struct perf_event_header, size));
}

static const char *header_fault(struct bytes header)
{
    uint32_t type = load_u32(header.data);

    if (record_size(header) < RECORD_HEADER_SIZE)
        return "its size is less than that of a header";
    return type == 0 || type >= RECORD_TYPE_LIMIT ? "its type is not one of perf's" : NULL;
}

static bool is_compressed(uint32_t type)
{
    return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

static uint64_t payload_size(struct bytes record)
{
    struct codec codec = codec_reader(record);
    uint32_t type = (uint32_t)codec_take_number(&codec, RECORD_HEADER_SIZE);

    if (type == RECORD_AUXTRACE)
        return codec_take_number(&codec, 8);
    return type == RECORD_TRACING_DATA ? codec_take_number(&codec, 4) : 0;
}

static const char *byte_source_unpacker(struct unpacker *unpacker, const struct raw_record *raw)
{
    struct codec codec = codec_reader(raw->bytes);
    uint32_t type = (uint32_t)codec_take_number(&codec, RECORD_HEADER_SIZE);
    struct bytes packed = codec.input;

    if (type == RECORD_COMPRESSED2)
        codec_counted(&codec, &packed, 1);
    if (!unpacker->context)
        unpacker->context = ZSTD_createDCtx();
    if (!unpacker->context)
        return "there is no memory to decompress it";
    unpacker->input = (ZSTD_inBuffer){packed.data, packed.size, 0};
    unpacker->drained = false;
    unpacker->offset = raw->offset;
    unpacker->packed_total += packed.size;
    return codec.overrun ? "it is too short for its compressed data" : NULL;
}

static const char *unpack_more(struct unpacker *unpacker)
{
    byte_vector *output = &unpacker->output;
    ZSTD_outBuffer room;
    size_t status;

    VECTOR_RESERVE(*output, UNPACK_SIZE);
    output->count -= unpacker->taken;
    memmove(output->items, output->items + unpacker->taken, output->count);
    unpacker->taken = 0;
    room = (ZSTD_outBuffer){output->items + output->count, UNPACK_SIZE, 0};
    status = ZSTD_decompressStream(unpacker->context, &room, &unpacker->input);
    if (ZSTD_isError(status))
        return "zstd cannot decompress it";
    output->count += room.pos;
    unpacker->drained = unpacker->input.pos == unpacker->input.size && room.pos < room.size;
    unpacker->unpacked_total += room.pos;
    if (unpacker->unpacked_total > EXPANSION_ALLOWANCE + EXPANSION_LIMIT * unpacker->packed_total)
        return "compressed data expands past the limit of 2000 times its size";
    return NULL;
}

/* Returns a fault, or NULL. Leaves `record` empty if no whole one has been unpacked. */
static const char *next_unpacked(struct unpacker *unpacker, struct bytes *record)
{
    const char *fault = NULL;

    while (!fault) {
        size_t size = unpacker->output.count - unpacker->taken;

        if (size >= RECORD_HEADER_SIZE) {
            struct bytes rest = {unpacker->output.items + unpacker->taken, size};

            if (header_fault(rest))
                return header_fault(rest);
            if (record_size(rest) <= size) {
                *record = (struct bytes){rest.data, record_size(rest)};
                unpacker->taken += record->size;
                if (is_compressed(load_u32(rest.data)) || payload_size(*record))
                    return "it holds a type of record that is never compressed";
                return NULL;
            }
        }
        if (unpacker->drained)
            break;
        fault = unpack_more(unpacker);
    }
    return fault;
}

static bool get(struct splitter *splitter, uint64_t size, struct bytes *bytes)
{
    uint64_t left = splitter->end - splitter->position;

    return byte_source_get(splitter->source, splitter->position, size < left ? size : left, bytes);
}

static enum read_result ran_out(struct splitter *splitter, size_t left, struct failure *failure)
{
    const struct byte_source *source = splitter->source;

    if (source->error) {
        fail(failure, "%s: %s", source->name, strerror(source->error));
        return READ_FAILED;
    }
    if (left && splitter->position + left == splitter->end)
        return damaged(splitter, splitter->position, "it runs past the end of the data", failure);
    splitter->cut_short |= left || splitter->unpacker.taken < splitter->unpacker.output.count;
    return READ_END;
}

static enum read_result next_stored(struct splitter *splitter, struct raw_record *raw,
                                    struct failure *failure)
{
    struct bytes bytes;
    uint64_t size, whole;

    if (!get(splitter, RECORD_HEADER_SIZE, &bytes))
        return READ_WOULD_BLOCK;
    if (bytes.size < RECORD_HEADER_SIZE)
        return ran_out(splitter, bytes.size, failure);
    /* `perf record -o - >file 2>&1` leaves its closing words after the last record. */
    if (memcmp(bytes.data, "[ perf r", RECORD_HEADER_SIZE) == 0)
        return READ_END;
    if (header_fault(bytes))
        return damaged(splitter, splitter->position, header_fault(bytes), failure);
    size = record_size(bytes);
    if (!get(splitter, size, &bytes))
        return READ_WOULD_BLOCK;
    if (bytes.size < size)
        return ran_out(splitter, bytes.size, failure);
    if (__builtin_add_overflow(size, payload_size(bytes), &whole) ||
        whole > splitter->end - splitter->position)
        return damaged(splitter, splitter->position, "it runs past the end of the data", failure);
    if (whole > size && !get(splitter, whole, &bytes))
        return READ_WOULD_BLOCK;
    splitter->cut_short |= bytes.size < whole; /* the trace that is there is still of use */
    raw->bytes = (struct bytes){bytes.data, size};
    raw->payload = (struct bytes){bytes.data + size, bytes.size - size};
    raw->offset = splitter->position;
    splitter->position += bytes.size;
    return READ_RECORD;
}

enum read_result splitter_next(struct splitter *splitter, struct raw_record *raw,
                               struct failure *failure)
{
    struct unpacker *unpacker = &splitter->unpacker;
    const char *fault = NULL;

    *raw = (struct raw_record){.offset = unpacker->offset, .source = splitter->source};
    if (unpacker->context)
        fault = next_unpacked(unpacker, &raw->bytes);
    if (!fault && !raw->bytes.size) {
        enum read_result result = next_stored(splitter, raw, failure);

        if (result != READ_RECORD)
            return result;
        if (is_compressed(load_u32(raw->bytes.data)))
            fault = byte_source_unpacker(unpacker, raw);
    }
    return fault ? damaged(splitter, raw->offset, fault, failure) : READ_RECORD;
}

void splitter_free(struct splitter *splitter)
{
    ZSTD_freeDCtx(splitter->unpacker.context);
    VECTOR_FREE(splitter->unpacker.output);
    splitter->unpacker = (struct unpacker){0};
}
