#include "output/text/phrase.h"

#include "decoder/base/alloc.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase decimal_phrase(double value, int decimals)
{
    static const long double scales[] = {1, 10, 100, 1000};
    /* The product is exact in a long double, so it rounds as printf would. */
    long long rest = llrintl(value * scales[decimals]);
    struct phrase phrase = {0};
    char digits[sizeof(phrase.text)], *end = digits + sizeof(digits), *at = end;

    for (int place = 0; rest || place <= decimals; place++, rest /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + rest % 10);
    }
    memcpy(phrase.text, at, (size_t)(end - at));
    return phrase;
}

struct phrase duration_phrase(uint64_t nanoseconds)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    double value = (double)nanoseconds;
    size_t unit = 0;

    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;

    struct phrase phrase = decimal_phrase(value, unit == 0 || value >= 99.95 ? 0
                                                 : value >= 9.995            ? 1
                                                                             : 2);

    stpcpy(strchr(phrase.text, '\0'), units[unit]);
    return phrase;
}
