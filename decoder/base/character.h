/* Measures UTF-8 text from a recording, and finds characters that would steer a terminal. */
#pragma once

#include <locale.h>
#include <stddef.h>

/*
 * The columns of the character at `at`, or -1 if it does not simply print. `utf8` starts as NULL,
 * and the caller frees it if it has been set.
 */
int character_columns(const char *at, locale_t *utf8, size_t *length);
