#include "decoder/input/decompressor.h"

#include "decoder/perf_data/framing.h"

#include <zstd_errors.h>

/* Compressed data may grow by this factor, once past the allowance. */
#define EXPANSION_LIMIT 2000
#define EXPANSION_ALLOWANCE ((uint64_t)64 << 20)
#define OUTPUT_SIZE ((size_t)1 << 17)

const char *decompressor_add(struct decompressor *decompressor, struct bytes compressed_record)
{
    struct codec codec = codec_reader(compressed_record);
    uint32_t type = (uint32_t)codec_take_number(&codec, RECORD_HEADER_SIZE);
    struct bytes compressed = codec.input;

    if (type == RECORD_COMPRESSED2)
        codec_counted(&codec, &compressed, 1);
    if (!decompressor->context)
        decompressor->context = ZSTD_createDCtx();
    if (!decompressor->context)
        return "there is no memory to decompress it";
    decompressor->input = (ZSTD_inBuffer){compressed.data, compressed.size, 0};
    decompressor->has_more = true;
    decompressor->compressed_total += compressed.size;
    return codec.overrun ? "it is too short for its compressed data" : NULL;
}

static const char *decompress_more(struct decompressor *decompressor)
{
    byte_vector *output = &decompressor->output;
    ZSTD_outBuffer room;
    size_t status;

    VECTOR_RESERVE(*output, OUTPUT_SIZE);
    output->count -= decompressor->taken;
    memmove(output->items, output->items + decompressor->taken, output->count);
    decompressor->taken = 0;
    room = (ZSTD_outBuffer){output->items + output->count, OUTPUT_SIZE, 0};
    status = ZSTD_decompressStream(decompressor->context, &room, &decompressor->input);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return "its zstd window is past the limit of 128 MiB";
    if (ZSTD_isError(status))
        return "zstd cannot decompress it";
    output->count += room.pos;
    decompressor->has_more =
        decompressor->input.pos < decompressor->input.size || room.pos == room.size;
    decompressor->decompressed_total += room.pos;
    if (decompressor->decompressed_total >
        EXPANSION_ALLOWANCE + EXPANSION_LIMIT * decompressor->compressed_total)
        return "compressed data expands past the limit of 2000 times its size";
    return NULL;
}

const char *decompressor_take(struct decompressor *decompressor, struct bytes *record)
{
    const char *problem = NULL;

    while (!problem) {
        size_t size = decompressor->output.count - decompressor->taken;

        if (size >= RECORD_HEADER_SIZE) {
            const uint8_t *rest = decompressor->output.items + decompressor->taken;

            if (header_problem(rest))
                return header_problem(rest);
            if (stated_size(rest) <= size) {
                *record = (struct bytes){rest, stated_size(rest)};
                decompressor->taken += record->size;
                if (is_compressed(rest) || payload_size(*record))
                    return "it holds a type of record that is never compressed";
                return NULL;
            }
        }
        if (!decompressor->has_more)
            break;
        problem = decompress_more(decompressor);
    }
    return problem;
}

void decompressor_free(struct decompressor *decompressor)
{
    ZSTD_freeDCtx(decompressor->context);
    VECTOR_FREE(decompressor->output);
    *decompressor = (struct decompressor){0};
}
