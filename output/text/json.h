/*
 * Writes JSON into a text. Commas place themselves: a key or a value gets one unless it opens the
 * text or a line, or follows a bracket, a colon or a comma.
 */
#pragma once

#include "output/text/text.h"

#include <stdbool.h>

/* `key` is written as it is, and may be NULL inside an array or at the top. */
void json_key(struct text *text, const char *key);
/* The bracket is '{' or '['; text_char() closes it. */
void json_open(struct text *text, const char *key, char bracket);

/* NULL becomes null. Bytes that are not UTF-8 become U+FFFD. Control characters are escaped. */
void json_string(struct text *text, const char *key, const char *value);
void json_sized_string(struct text *text, const char *key, const char *value, size_t size);
void json_bool(struct text *text, const char *key, bool value);

/* Numbers, for values that stay below 2^53. What is not finite becomes null. */
void json_signed(struct text *text, const char *key, int64_t value);
void json_unsigned(struct text *text, const char *key, uint64_t value);
void json_double(struct text *text, const char *key, double value, int decimals);

/* Strings, which keep all 64 bits where numbers are doubles: "0x7f00" and "1500". */
void json_hex(struct text *text, const char *key, uint64_t value);
void json_decimal(struct text *text, const char *key, uint64_t value);
