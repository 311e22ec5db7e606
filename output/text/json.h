/*
 * Writes JSON into a text. The caller writes no commas: each key or value gets one in front, unless
 * it starts a line, or follows an opening bracket, a colon or a comma.
 */
#pragma once

#include "output/text/text.h"

/* In every function, `key` is not escaped. It is NULL inside an array, and at the top level. */
void json_key(struct text *text, const char *key);
/* `bracket` is '{', '[' or '"'. The caller closes it with text_char(). */
void json_open(struct text *text, const char *key, char bracket);

/* NULL becomes null. Bytes that are not UTF-8 become U+FFFD. Control characters are escaped. */
void json_string(struct text *text, const char *key, const char *value);
void json_sized_string(struct text *text, const char *key, const char *value, size_t size);
void json_bool(struct text *text, const char *key, bool value);

/* Many readers hold numbers as doubles, so these must stay below 2^53. NaN and infinity are null.
 */
void json_signed(struct text *text, const char *key, int64_t value);
void json_unsigned(struct text *text, const char *key, uint64_t value);
void json_double(struct text *text, const char *key, double value, int decimals);

/* Strings such as "0x7f00" and "1500", which keep all 64 bits. */
void json_hex(struct text *text, const char *key, uint64_t value);
void json_decimal(struct text *text, const char *key, uint64_t value);
/* A number if it is below 2^53, and otherwise a decimal string. */
void json_count(struct text *text, const char *key, uint64_t value);
/* A string with two hexadecimal digits for each byte. */
void json_bytes(struct text *text, const char *key, struct bytes bytes);
