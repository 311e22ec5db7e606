/* Converts between TSC ticks and perf's nanoseconds, rounding as the kernel does. */
#pragma once

#include <stdint.h>

struct timebase {
    uint64_t zero;
    uint32_t multiplier; /* only timebase_nanoseconds() takes 0 */
    unsigned shift;      /* at most 32 */
};

static inline uint64_t timebase_nanoseconds(const struct timebase *base, uint64_t ticks)
{
    __extension__ unsigned __int128 scaled = (unsigned __int128)ticks * base->multiplier;

    return base->zero + (uint64_t)(scaled >> (base->shift & 63));
}

static inline uint64_t timebase_duration(const struct timebase *base, uint64_t nanoseconds)
{
    return (nanoseconds / base->multiplier << base->shift) +
           (nanoseconds % base->multiplier << base->shift) / base->multiplier;
}

static inline uint64_t timebase_ticks(const struct timebase *base, uint64_t nanoseconds)
{
    return timebase_duration(base, nanoseconds - base->zero);
}

/* The first tick that converts to this time or a later one. */
static inline uint64_t timebase_first_tick(const struct timebase *base, uint64_t nanoseconds)
{
    uint64_t ticks = timebase_ticks(base, nanoseconds);

    return ticks + (timebase_nanoseconds(base, ticks) < nanoseconds);
}
