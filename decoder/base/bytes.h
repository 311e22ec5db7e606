/* Little-endian loads at any alignment, and a view of bytes that someone else owns. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pttool needs a little-endian host");

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* The value of `size` bytes, up to 8. */
static inline uint64_t load_le(const void *at, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, at, size);
    return value;
}

static inline uint16_t load_u16(const void *at)
{
    return (uint16_t)load_le(at, 2);
}

static inline uint32_t load_u32(const void *at)
{
    return (uint32_t)load_le(at, 4);
}

static inline uint64_t load_u64(const void *at)
{
    return load_le(at, 8);
}
