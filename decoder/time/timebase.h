/* Converts between TSC ticks and perf's nanoseconds, rounding as the kernel does. */
#pragma once

#include <stdint.h>

struct timebase {
    uint64_t zero;
    uint32_t multiplier; /* not 0 */
    unsigned shift;      /* at most 32 */
};

/* The same conversion to nanoseconds in fixed point, which needs no shift. A zeroed one gives 0. */
struct time_scale {
    uint64_t zero, whole, fraction;
};

static inline struct time_scale timebase_scale(const struct timebase *base)
{
    uint64_t multiplier = base->multiplier;

    return (struct time_scale){base->zero, multiplier >> base->shift,
                               base->shift ? multiplier << (64 - base->shift) : 0};
}

static inline uint64_t scale_ticks(const struct time_scale *scale, uint64_t ticks)
{
    __extension__ unsigned __int128 part = (unsigned __int128)ticks * scale->fraction;

    return scale->zero + ticks * scale->whole + (uint64_t)(part >> 64);
}

static inline uint64_t timebase_nanoseconds(const struct timebase *base, uint64_t ticks)
{
    struct time_scale scale = timebase_scale(base);

    return scale_ticks(&scale, ticks);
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
