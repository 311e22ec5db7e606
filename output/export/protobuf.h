/* Writes the fields of a protocol buffer into a text. */
#pragma once

#include "decoder/base/varint.h"
#include "output/text/printable.h"

enum {
    LONGEST_NUMBER_FIELD = 2 * LONGEST_VARINT
};

/* These two write where room has been made, and return the end of what they wrote. */
static inline uint8_t *proto_put_number(uint8_t *out, unsigned field, uint64_t value)
{
    out += put_varint(out, field << 3);
    return out + put_varint(out, value);
}

/* The start of a nested message. Its last byte is left for the length. */
static inline uint8_t *proto_put_open(uint8_t *out, unsigned field)
{
    return out + put_varint(out, field << 3 | 2) + 1;
}

static inline uint8_t *proto_reserve(struct text *text, size_t fields)
{
    return (uint8_t *)text_reserve(text, fields * LONGEST_NUMBER_FIELD);
}

static inline size_t proto_offset(const struct text *text, const uint8_t *at)
{
    return (size_t)(at - (const uint8_t *)text->data);
}

static inline void proto_number(struct text *text, unsigned field, uint64_t value)
{
    uint8_t *end = proto_put_number(proto_reserve(text, 1), field, value);

    text->size = proto_offset(text, end);
}

/* Starts a nested message, and returns what proto_close() needs to fill in its length. */
static inline size_t proto_open(struct text *text, unsigned field)
{
    uint8_t *end = proto_put_open(proto_reserve(text, 1), field);

    return text->size = proto_offset(text, end);
}

static inline void proto_close(struct text *text, size_t start)
{
    uint8_t length[LONGEST_VARINT];
    size_t size = text->size - start, extra = put_varint(length, size) - 1;

    if (extra) {
        text_reserve(text, extra);
        memmove(text->data + start + extra, text->data + start, size);
        memcpy(text->data + start, length + 1, extra);
        text->size += extra;
    }
    text->data[start - 1] = (char)length[0];
}

static inline void proto_string(struct text *text, unsigned field, const char *string)
{
    size_t start = proto_open(text, field);

    text_printable(text, string);
    proto_close(text, start);
}
