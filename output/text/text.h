/* A growable buffer of text, and functions that append to it without the cost of printf. */
#pragma once

#include "decoder/base/bytes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

/* A zeroed one is empty. */
struct text {
    char *data; /* not terminated */
    size_t size, capacity;
};

/* The slow part of text_reserve(). */
void text_grow(struct text *text, size_t extra);
void text_free(struct text *text);

/* Makes room for `extra` more bytes and returns where they go. The caller adds to `size`. */
static inline char *text_reserve(struct text *text, size_t extra)
{
    if (extra >= text->capacity - text->size)
        text_grow(text, extra);
    return text->data + text->size;
}

static inline void text_append(struct text *text, const void *data, size_t size)
{
    memcpy(text_reserve(text, size), data, size);
    text->size += size;
}

static inline void text_string(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

static inline void text_char(struct text *text, char character)
{
    text_append(text, &character, 1);
}

/* Like "%0*x": at least `digits` digits, from 1 to 16, with zeros in front. */
void text_hex_digits(struct text *text, uint64_t value, unsigned digits);

/* Appends nothing when the count is negative. */
void text_spaces(struct text *text, int count);

/* As in printf, a width pads with spaces on the left, or on the right when it is negative. */
void text_padded(struct text *text, const char *string, int width);
void text_hex(struct text *text, uint64_t value, int width);
void text_unsigned(struct text *text, uint64_t value, int width);
void text_signed(struct text *text, int64_t value, int width);
/* Seconds, a point and 6 or 9 digits. Returns where those digits begin in the text. */
size_t text_seconds(struct text *text, uint64_t nanoseconds, int width, unsigned digits);
/* "48 89 e5" */
void text_hex_bytes(struct text *text, struct bytes bytes);
/* A row of a hex dump: up to `columns` bytes in hexadecimal, and then as ASCII. */
void text_hex_dump_row(struct text *text, struct bytes bytes, size_t columns);
/* A size as perf rounds it: "512B", "4K", "1024K", "2M". */
void text_byte_size(struct text *text, uint64_t size);

void text_printf(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes the text and empties it. Errors are left in the stream. */
void text_flush(struct text *text, FILE *stream);

static inline bool is_printable_ascii(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

/* The ending of a noun that follows this number. */
static inline const char *plural_s(uint64_t count)
{
    return count == 1 ? "" : "s";
}
