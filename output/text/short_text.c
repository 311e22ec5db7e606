#include "output/text/short_text.h"

#include "decoder/base/alloc.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct short_text short_printf(const char *format, ...)
{
    struct short_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

struct short_text short_decimal(double value, int decimals)
{
    static const long double scales[] = {1, 10, 100, 1000};
    /* The product is exact in a long double, so it rounds as printf would. */
    long long rest = llrintl(value * scales[decimals]);
    struct short_text result = {0};
    char digits[sizeof(result.text)], *end = digits + sizeof(digits), *at = end;

    for (int place = 0; rest || place <= decimals; place++, rest /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + rest % 10);
    }
    memcpy(result.text, at, (size_t)(end - at));
    return result;
}

struct short_text short_duration(uint64_t nanoseconds)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    double value = (double)nanoseconds;
    size_t unit = 0;

    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;

    struct short_text result = short_decimal(value, unit == 0 || value >= 99.95 ? 0
                                                    : value >= 9.995            ? 1
                                                                                : 2);

    stpcpy(strchr(result.text, '\0'), units[unit]);
    return result;
}
