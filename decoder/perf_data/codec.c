#include "decoder/perf_data/codec.h"

#define SIZED_STRING_ALIGNMENT 64

void codec_put(struct codec *codec, const void *data, size_t size)
{
    byte_vector *output = codec->output;

    if (!size)
        return;
    VECTOR_RESERVE(*output, size);
    if (data)
        memcpy(output->items + output->count, data, size);
    else
        memset(output->items + output->count, 0, size);
    output->count += size;
}

void codec_put_number(struct codec *codec, uint64_t value, size_t size)
{
    codec_put(codec, &value, size);
}

void codec_skip(struct codec *codec, size_t size)
{
    if (codec->output)
        codec_put(codec, NULL, size);
    else
        codec_take(codec, size);
}

void codec_align(struct codec *codec)
{
    if (codec->output)
        codec_put(codec, NULL, -codec->output->count % 8);
}

void codec_items(struct codec *codec, struct bytes *items, uint64_t count, size_t item_size)
{
    uint64_t size;

    if (__builtin_mul_overflow(count, item_size, &size))
        size = UINT64_MAX;
    if (codec->output) {
        size_t given = items->size < size ? items->size : size;

        codec_put(codec, items->data, given);
        codec_put(codec, NULL, size - given);
    } else {
        *items = codec_take(codec, size);
    }
}

void codec_counted(struct codec *codec, struct bytes *items, size_t item_size)
{
    uint64_t count = (items->size + item_size - 1) / item_size;

    CODEC_FIELD(codec, count);
    codec_items(codec, items, count, item_size);
}

void codec_string(struct codec *codec, const char **string)
{
    if (codec->output) {
        codec_put(codec, *string, *string ? strlen(*string) : 0);
        codec_put(codec, NULL, 1);
    } else {
        size_t left = codec->input.size;
        size_t length = left ? strnlen((const char *)codec->input.data, left) : 0;
        struct bytes taken = codec_take(codec, length + 1);

        *string = taken.size ? (const char *)taken.data : "";
    }
}

void codec_sized_string(struct codec *codec, const char **string)
{
    if (codec->output) {
        size_t length = strlen(*string);
        size_t padding = SIZED_STRING_ALIGNMENT - length % SIZED_STRING_ALIGNMENT;

        codec_put_number(codec, length + padding, 4);
        codec_put(codec, *string, length);
        codec_put(codec, NULL, padding);
    } else {
        struct codec field = codec_reader(codec_take(codec, codec_take_number(codec, 4)));

        codec_string(&field, string);
        codec->overrun |= field.overrun;
    }
}

uint64_t codec_take_leb128(struct codec *codec, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;

    /* Padding can make one longer than its 64 bits need. */
    while (byte & 0x80) {
        byte = codec_take_number(codec, 1);
        if (shift < 64) {
            value |= (byte & 0x7f) << shift;
            shift += 7;
        }
    }
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}
