/* Converts between TSC ticks and perf's nanoseconds, rounding as the kernel does. */
#pragma once

#include <stdint.h>

struct timebase {
    uint64_t zero;
    uint32_t multiplier; /* never 0 */
    unsigned shift;      /* at most 32 */
};

static inline uint64_t timebase_nanoseconds(const struct timebase *base, uint64_t ticks)
{
    uint64_t fraction = ticks & ((UINT64_C(1) << base->shift) - 1);

    return base->zero + (ticks >> base->shift) * base->multiplier +
           (fraction * base->multiplier >> base->shift);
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
