/*
 * Moves fields between structs and bytes, in either direction, so that each layout of perf.data is
 * described once. Reading past the end sets `overrun` and yields zeros; check it once, at the end.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

#include <stdbool.h>

typedef VECTOR(uint8_t) byte_vector;

struct codec {
    byte_vector *output; /* NULL when reading */
    struct bytes input;  /* what is left */
    bool overrun;
};

#define CODEC_FIELD(codec, field) codec_value(codec, &(field), sizeof(field))

static inline struct codec codec_reader(struct bytes input)
{
    return (struct codec){.input = input};
}

static inline struct codec codec_writer(byte_vector *output)
{
    return (struct codec){.output = output};
}

/* Reading only. */
static inline struct bytes codec_take(struct codec *codec, uint64_t size)
{
    struct bytes taken = {codec->input.data, size};

    if (size > codec->input.size) {
        codec->overrun = true;
        codec->input.size = taken.size = 0;
    } else if (size) {
        codec->input.data += size;
        codec->input.size -= size;
    }
    return taken;
}

static inline uint64_t codec_take_number(struct codec *codec, size_t size)
{
    struct bytes taken = codec_take(codec, size);

    return taken.size ? load_le(taken.data, size) : 0;
}

uint64_t codec_take_leb128(struct codec *codec, bool is_signed);

/* Writing only. NULL data is zeros. */
void codec_put(struct codec *codec, const void *data, size_t size);
void codec_put_number(struct codec *codec, uint64_t value, size_t size);

static inline void codec_value(struct codec *codec, void *value, size_t size)
{
    if (codec->output)
        codec_put(codec, value, size);
    else if (codec_take(codec, size).size)
        memcpy(value, codec->input.data - size, size);
    else
        memset(value, 0, size);
}

/* Bytes that mean nothing. */
void codec_skip(struct codec *codec, size_t size);
/* Writes zeros up to a multiple of 8 bytes. Reads nothing. */
void codec_align(struct codec *codec);
/* Exactly `count` items. The writer pads with zeros if there are fewer. */
void codec_items(struct codec *codec, struct bytes *items, uint64_t count, size_t item_size);
/* Items after a count of 8 bytes. */
void codec_counted(struct codec *codec, struct bytes *items, size_t item_size);
/* A string and its terminator; on an overrun, "". */
void codec_string(struct codec *codec, const char **string);
/* A string of a feature section: padded, after a size of 4 bytes. */
void codec_sized_string(struct codec *codec, const char **string);
