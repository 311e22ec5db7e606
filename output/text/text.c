#include "output/text/text.h"

#include "decoder/base/alloc.h"

#include <stdarg.h>

void text_grow(struct text *text, size_t extra)
{
    text->capacity = 2 * (text->size + extra) + 64;
    text->data = reallocate(text->data, text->capacity, 1);
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void text_spaces(struct text *text, int count)
{
    if (count <= 0)
        return;
    memset(text_reserve(text, (size_t)count), ' ', (size_t)count);
    text->size += (size_t)count;
}

static void append_padded(struct text *text, const char *data, size_t size, int width)
{
    text_spaces(text, width - (int)size);
    text_append(text, data, size);
    text_spaces(text, -width - (int)size);
}

void text_padded(struct text *text, const char *string, int width)
{
    append_padded(text, string, strlen(string), width);
}

/* Writes 8 digits at once, by moving each to a byte of its own. */
static inline void put_hex_word(char *out, uint32_t value)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word = value;

    word = (word | word << 16) & 0x0000ffff0000ffff;
    word = (word | word << 8) & 0x00ff00ff00ff00ff;
    word = (word | word << 4) & 0xf * ones;

    uint64_t letters = (word + 6 * ones) >> 4 & ones;

    word = __builtin_bswap64(word + '0' * ones + letters * ('a' - '0' - 10));
    memcpy(out, &word, sizeof(word));
}

static unsigned hex_length(uint64_t value)
{
    return (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
}

void text_hex_digits(struct text *text, uint64_t value, unsigned digits)
{
    char *out = text_reserve(text, 16);

    digits = digits > hex_length(value) ? digits : hex_length(value);
    text->size += digits;
    value <<= 64 - 4 * digits;
    put_hex_word(out, (uint32_t)(value >> 32));
    put_hex_word(out + 8, (uint32_t)value);
}

void text_hex(struct text *text, uint64_t value, int width)
{
    int length = (int)hex_length(value);

    text_spaces(text, width - length);
    text_hex_digits(text, value, 1);
    text_spaces(text, -width - length);
}

static inline void append_decimal(struct text *text, uint64_t magnitude, bool negative, int width)
{
    char digits[24];
    size_t start = sizeof(digits);

    do {
        digits[--start] = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude);
    if (negative)
        digits[--start] = '-';
    append_padded(text, digits + start, sizeof(digits) - start, width);
}

void text_unsigned(struct text *text, uint64_t value, int width)
{
    append_decimal(text, value, false, width);
}

void text_signed(struct text *text, int64_t value, int width)
{
    append_decimal(text, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0, width);
}

size_t text_seconds(struct text *text, uint64_t nanoseconds, int width, unsigned digits)
{
    uint32_t fraction = (uint32_t)(nanoseconds % 1000000000) / (digits == 6 ? 1000 : 1);

    text_unsigned(text, nanoseconds / 1000000000, width);
    text_char(text, '.');

    char *out = text_reserve(text, digits);

    for (unsigned index = digits; index--; fraction /= 10)
        out[index] = (char)('0' + fraction % 10);
    text->size += digits;
    return text->size - digits;
}

void text_hex_bytes(struct text *text, struct bytes bytes)
{
    char *out = text_reserve(text, 3 * bytes.size);

    for (size_t index = 0; index < bytes.size; index++) {
        *out++ = HEX_DIGITS[bytes.data[index] >> 4];
        *out++ = HEX_DIGITS[bytes.data[index] & 0xf];
        *out++ = ' ';
    }
    text->size += bytes.size ? 3 * bytes.size - 1 : 0;
}

void text_hex_dump_row(struct text *text, struct bytes bytes, size_t columns)
{
    bytes.size = bytes.size < columns ? bytes.size : columns;
    text_hex_bytes(text, bytes);
    text_spaces(text, 3 * (int)(columns - bytes.size) + 2);
    for (size_t index = 0; index < bytes.size; index++)
        text_char(text, is_printable_ascii(bytes.data[index]) ? (char)bytes.data[index] : '.');
}

void text_byte_size(struct text *text, uint64_t size)
{
    const char *unit = "BKMG";

    for (; size >= 2048 && unit[1]; unit++)
        size /= 1024;
    text_unsigned(text, size, 0);
    text_char(text, *unit);
}

void text_flush(struct text *text, FILE *stream)
{
    if (text->size)
        fwrite(text->data, 1, text->size, stream);
    text->size = 0;
}

void text_printf(struct text *text, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;

        va_start(arguments, format);
        size_t length = (size_t)vsnprintf(text_reserve(text, room), room, format, arguments);
        va_end(arguments);
        if (length < room) {
            text->size += length;
            return;
        }
        room = length + 1;
    }
}
