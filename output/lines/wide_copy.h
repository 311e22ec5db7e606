/*
 * memcpy() and memset() for short text, in whole steps of 64 bytes. They read and write past the
 * end of what is asked for, so both buffers need room to spare.
 */
#pragma once

#include "decoder/base/hints.h"

#include <string.h>

#define COPY_STEP ((size_t)64)

typedef char wide_bytes __attribute__((vector_size(32), aligned(1), may_alias));

ALWAYS_INLINE void copy_step(char *to, const char *from)
{
    *(wide_bytes *)to = *(const wide_bytes *)from;
    *(wide_bytes *)(to + 32) = *(const wide_bytes *)(from + 32);
}

/*
 * Always copies the first `steps` steps, which costs less than a mispredicted branch on the size.
 * Returns `to + size`.
 */
ALWAYS_INLINE char *copy_wide(char *to, const char *from, size_t size, size_t steps)
{
    copy_step(to, from);
    if (steps > 1)
        copy_step(to + COPY_STEP, from + COPY_STEP);
    if (steps > 2)
        copy_step(to + 2 * COPY_STEP, from + 2 * COPY_STEP);
    for (size_t at = steps * COPY_STEP; UNLIKELY(at < size); at += COPY_STEP)
        copy_step(to + at, from + at);
    return to + size;
}

/* The same for code that is not compiled for AVX2, where wide_bytes would go through the stack. */
ALWAYS_INLINE char *copy_short(char *to, const char *from, size_t size, size_t steps)
{
    size_t usual = steps * COPY_STEP;

    memcpy(to, from, usual);
    if (UNLIKELY(size > usual))
        memcpy(to + usual, from + usual, size - usual);
    return to + size;
}

/* Writes spaces. */
ALWAYS_INLINE char *fill_wide(char *to, size_t size)
{
    const wide_bytes spaces = (wide_bytes){0} + ' ';
    size_t at = 0;

    do {
        *(wide_bytes *)(to + at) = spaces;
        *(wide_bytes *)(to + at + 32) = spaces;
        at += COPY_STEP;
    } while (at < size);
    return to + size;
}
