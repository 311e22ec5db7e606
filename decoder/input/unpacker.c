#include "decoder/input/unpacker.h"

#include "decoder/perf_data/framing.h"

#include <zstd_errors.h>

/* Compressed data may grow by this factor, once past the allowance. */
#define EXPANSION_LIMIT 2000
#define EXPANSION_ALLOWANCE ((uint64_t)64 << 20)
#define UNPACK_SIZE ((size_t)1 << 17)

const char *unpacker_add(struct unpacker *unpacker, struct bytes compressed_record)
{
    struct codec codec = codec_reader(compressed_record);
    uint32_t type = (uint32_t)codec_take_number(&codec, RECORD_HEADER_SIZE);
    struct bytes packed = codec.input;

    if (type == RECORD_COMPRESSED2)
        codec_counted(&codec, &packed, 1);
    if (!unpacker->context)
        unpacker->context = ZSTD_createDCtx();
    if (!unpacker->context)
        return "there is no memory to decompress it";
    unpacker->input = (ZSTD_inBuffer){packed.data, packed.size, 0};
    unpacker->has_more = true;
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
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return "its zstd window is past the limit of 128 MiB";
    if (ZSTD_isError(status))
        return "zstd cannot decompress it";
    output->count += room.pos;
    unpacker->has_more = unpacker->input.pos < unpacker->input.size || room.pos == room.size;
    unpacker->unpacked_total += room.pos;
    if (unpacker->unpacked_total > EXPANSION_ALLOWANCE + EXPANSION_LIMIT * unpacker->packed_total)
        return "compressed data expands past the limit of 2000 times its size";
    return NULL;
}

const char *unpacker_take(struct unpacker *unpacker, struct bytes *record)
{
    const char *fault = NULL;

    while (!fault) {
        size_t size = unpacker->output.count - unpacker->taken;

        if (size >= RECORD_HEADER_SIZE) {
            const uint8_t *rest = unpacker->output.items + unpacker->taken;

            if (header_fault(rest))
                return header_fault(rest);
            if (stated_size(rest) <= size) {
                *record = (struct bytes){rest, stated_size(rest)};
                unpacker->taken += record->size;
                if (is_compressed(rest) || payload_size(*record))
                    return "it holds a type of record that is never compressed";
                return NULL;
            }
        }
        if (!unpacker->has_more)
            break;
        fault = unpack_more(unpacker);
    }
    return fault;
}

void unpacker_free(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->context);
    VECTOR_FREE(unpacker->output);
    *unpacker = (struct unpacker){0};
}
