#include "output/text/json.h"

#include <math.h>

void json_key(struct text *text, const char *key)
{
    if (text->size && !strchr("{[:,\n", text->data[text->size - 1]))
        text_char(text, ',');
    if (key) {
        text_char(text, '"');
        text_string(text, key);
        text_string(text, "\":");
    }
}

void json_open(struct text *text, const char *key, char bracket)
{
    json_key(text, key);
    text_char(text, bracket);
}

/* Returns the length of the UTF-8 character at `bytes`, or 0 if there is none. */
static size_t read_character(const uint8_t *bytes, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

    *code = bytes[0];
    if (*code < 0x80)
        return 1;

    size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;

    if (*code < 0xc0 || *code >= 0xf8 || length > size)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t index = 1; index < length; index++) {
        if ((bytes[index] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[index] & 0x3fU);
    }

    bool surrogate = *code >= 0xd800 && *code < 0xe000;

    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

void json_sized_string(struct text *text, const char *key, const char *value, size_t size)
{
    json_key(text, key);
    text_char(text, '"');
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = read_character((const uint8_t *)value + at, size - at, &code);

        if (!length) {
            text_string(text, "\\ufffd");
        } else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
            text_printf(text, "\\u%04x", code);
        } else {
            if (code == '"' || code == '\\')
                text_char(text, '\\');
            text_append(text, value + at, length);
        }
        at += length ? length : 1;
    }
    text_char(text, '"');
}

static void append_word(struct text *text, const char *key, const char *word)
{
    json_key(text, key);
    text_string(text, word);
}

void json_string(struct text *text, const char *key, const char *value)
{
    if (value)
        json_sized_string(text, key, value, strlen(value));
    else
        append_word(text, key, "null");
}

void json_bool(struct text *text, const char *key, bool value)
{
    append_word(text, key, value ? "true" : "false");
}

void json_signed(struct text *text, const char *key, int64_t value)
{
    json_key(text, key);
    text_signed(text, value, 0);
}

void json_unsigned(struct text *text, const char *key, uint64_t value)
{
    json_key(text, key);
    text_unsigned(text, value, 0);
}

void json_double(struct text *text, const char *key, double value, int decimals)
{
    json_key(text, key);
    if (isfinite(value))
        text_printf(text, "%.*f", decimals, value);
    else
        text_string(text, "null");
}

void json_hex(struct text *text, const char *key, uint64_t value)
{
    append_word(text, key, "\"0x");
    text_hex(text, value, 0);
    text_char(text, '"');
}

void json_decimal(struct text *text, const char *key, uint64_t value)
{
    append_word(text, key, "\"");
    text_unsigned(text, value, 0);
    text_char(text, '"');
}

void json_count(struct text *text, const char *key, uint64_t value)
{
    (value >> 53 ? json_decimal : json_unsigned)(text, key, value);
}

void json_bytes(struct text *text, const char *key, struct bytes bytes)
{
    json_open(text, key, '"');
    for (size_t index = 0; index < bytes.size; index++)
        text_hex_digits(text, bytes.data[index], 2);
    text_char(text, '"');
}
