/* Writes the fields of a protocol buffer into a text. */
#pragma once

#include "decoder/base/varint.h"
#include "output/text/printable.h"

static inline void proto_varint(struct text *text, uint64_t value)
{
    text->size += put_varint((uint8_t *)text_reserve(text, LONGEST_VARINT), value);
}

static inline void proto_number(struct text *text, unsigned field, uint64_t value)
{
    proto_varint(text, field << 3);
    proto_varint(text, value);
}

/* Starts a nested message, and returns what proto_close() needs to fill in its length. */
static inline size_t proto_open(struct text *text, unsigned field)
{
    proto_varint(text, field << 3 | 2);
    text_char(text, 0);
    return text->size;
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
