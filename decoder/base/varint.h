/* Unsigned LEB128: seven bits a byte, lowest first; the top bit says that more follow. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    LONGEST_VARINT = 10
};

/* `out` has room for LONGEST_VARINT bytes. Returns the length. */
static inline size_t put_varint(uint8_t *out, uint64_t number)
{
    size_t size = 0;

    /* Most take one byte or two, and a branch between those would be hard to predict. */
    if (number < 1 << 14) {
        size = number >= 0x80;
        out[0] = (uint8_t)((number & 0x7f) | size << 7);
        out[1] = (uint8_t)(number >> 7);
        return size + 1;
    }
    for (; number >= 0x80; number >>= 7)
        out[size++] = (uint8_t)(number | 0x80);
    out[size] = (uint8_t)number;
    return size + 1;
}
