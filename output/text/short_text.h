/*
 * Short strings that are returned by value, so that they can be printf's arguments
 * and need no freeing.
 */
#pragma once

#include <stdint.h>

struct short_text {
    char text[48];
};

struct short_text short_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* What "%.*f" gives, several times as fast. `value` is from 0 to 1e15, and `decimals` at most 3. */
struct short_text short_decimal(double value, int decimals);
/* Three significant digits and a unit, such as "1.25 ms". */
struct short_text short_duration(uint64_t nanoseconds);
