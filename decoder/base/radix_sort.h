/* A stable sort for long vectors of addresses, several times as fast as qsort(). */
#pragma once

#include "decoder/base/hints.h"
#include "decoder/base/vector.h"

/* Sorts by the uint64_t `member`. The items may move. */
#define VECTOR_SORT_BY(vector, member)                                                             \
    ((vector).items = radix_sort((vector).items, (vector).count, sizeof(*(vector).items),          \
                                 offsetof(__typeof__(*(vector).items), member)),                   \
     (void)((vector).capacity = (vector).count))

/* Returns the sorted items, and frees the old ones if those are elsewhere. */
ALWAYS_INLINE void *radix_sort(void *items, size_t count, size_t size, size_t key_offset)
{
    enum {
        DIGIT_BITS = 10,
        DIGITS = 1 << DIGIT_BITS
    };
    uint8_t *from = items, *to = reallocate(NULL, count, size);
    uint64_t varying = 0;

    for (size_t index = 1; index < count; index++)
        varying |= load_u64(from + index * size + key_offset) ^ load_u64(from + key_offset);
    while (varying) {
        int shift = __builtin_ctzll(varying);
        size_t places[DIGITS + 1] = {0};
        uint8_t *spare = from;

        for (size_t index = 0; index < count; index++)
            places[(load_u64(from + index * size + key_offset) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (const uint8_t *item = from; item < from + count * size; item += size)
            memcpy(to + places[(load_u64(item + key_offset) >> shift) % DIGITS]++ * size, item,
                   size);
        from = to;
        to = spare;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    free(to);
    return from;
}
