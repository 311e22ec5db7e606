#include "synth/sink/time_ranges.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <string.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

static bool take(const char **at, char wanted)
{
    if (**at != wanted)
        return false;
    ++*at;
    return true;
}

/* No digits at all give zero, which leaves a side open. */
static bool take_seconds(const char **at, uint64_t *nanoseconds)
{
    uint64_t seconds = 0, fraction = 0, weight = NANOSECONDS_PER_SECOND;

    for (; isdigit((unsigned char)**at); ++*at) {
        seconds = seconds * 10 + (uint64_t)(**at - '0');
        if (seconds >= UINT64_MAX / NANOSECONDS_PER_SECOND)
            return false;
    }
    if (take(at, '.')) {
        for (; isdigit((unsigned char)**at); ++*at) {
            weight /= 10;
            fraction += weight * (uint64_t)(**at - '0');
        }
    }
    *nanoseconds = seconds * NANOSECONDS_PER_SECOND + fraction;
    return weight != 0;
}

static const char *parse_seconds(const char *at, uint64_t origin, time_range_list *ranges)
{
    static const char usage[] = "should be START,END in seconds, with at most nine decimals";

    skip_spaces(&at);
    do {
        struct time_range range;

        if (!take_seconds(&at, &range.start) || !take(&at, ','))
            return usage;
        skip_spaces(&at);
        if (!take_seconds(&at, &range.end) || (*at && !isspace((unsigned char)*at)))
            return usage;
        skip_spaces(&at);
        if (range.end && range.end < range.start)
            return "ends before it starts";
        if (__builtin_add_overflow(range.start, origin, &range.start) ||
            (range.end && __builtin_add_overflow(range.end, origin, &range.end)))
            return "is too far from the start";
        if (ranges->count && VECTOR_LAST(*ranges).end >= range.start)
            return "has ranges that overlap or are out of order";
        VECTOR_PUSH(*ranges, range);
    } while (*at);
    return NULL;
}

static bool take_share(const char **at, double *share)
{
    /* A program that uses the library may have a locale with a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end;

    *share = strtod_l(*at, &end, plain) / 100;
    freelocale(plain);
    if (end == *at)
        return false;
    *at = end;
    return take(at, '%');
}

static bool take_slice(const char **at, double *from, double *to)
{
    double size;
    long number = 1;

    if (!take_share(at, &size))
        return false;
    if (take(at, '-')) {
        *from = size;
        return take_share(at, to);
    }
    if (take(at, '/')) {
        char *end;

        number = strtol(*at, &end, 10);
        *at = end;
    }
    *from = size * ((double)number - 1);
    *to = size * (double)number;
    return size > 0;
}

static uint64_t time_at_share(struct time_range recorded, double share)
{
    /* The sum is rounded to a double too, so that an edge falls just where perf puts it. */
    double time = (double)recorded.start + round(share * (double)(recorded.end - recorded.start));

    return time < (double)UINT64_MAX ? (uint64_t)time : UINT64_MAX;
}

static const char *parse_percentages(const char *at, struct time_range recorded,
                                     time_range_list *ranges)
{
    static const char usage[] = "should be like 10%, 10%/2 or 30%-40%, with commas between slices";

    do {
        double from, to;

        if (!take_slice(&at, &from, &to))
            return usage;
        if (!(from >= 0 && to <= 1))
            return "reaches outside 0% to 100%";
        if (to < from)
            return "ends before it starts";

        struct time_range range = {time_at_share(recorded, from), time_at_share(recorded, to)};

        /* Neighbouring slices share no moment. */
        if (range.end > range.start && range.end != recorded.end)
            range.end--;
        VECTOR_PUSH(*ranges, range);
    } while (take(&at, ',') && *at);
    return *at ? usage : NULL;
}

bool time_ranges_need_recording(const char *text, bool relative)
{
    return relative || strchr(text, '%');
}

bool time_ranges_parse(const char *text, struct time_range recorded, bool relative,
                       time_range_list *ranges, struct failure *failure)
{
    const char *problem;

    if (time_ranges_need_recording(text, relative) &&
        (!recorded.end || recorded.end < recorded.start))
        problem = "needs the times at which the recording starts and ends, and it has none";
    else if (strchr(text, '%'))
        problem = parse_percentages(text, recorded, ranges);
    else
        problem = parse_seconds(text, relative ? recorded.start : 0, ranges);
    return !problem || fail(failure, "--time: '%s' %s", text, problem);
}
