/* Growable arrays. A zeroed vector is empty; growing one moves its items. */
#pragma once

#include "decoder/base/alloc.h"
#include "decoder/base/bytes.h"

#include <string.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `extra` more items. */
#define VECTOR_RESERVE(vector, extra)                                                              \
    ((vector).items = vector_grow((vector).items, &(vector).capacity, (vector).count + (extra),    \
                                  sizeof(*(vector).items)))

/* Appends a value, which must not refer to the vector. */
#define VECTOR_PUSH(vector, ...)                                                                   \
    (VECTOR_RESERVE(vector, 1), (void)((vector).items[(vector).count++] = (__VA_ARGS__)))

/* Appends zeroed items until there is one at `index`. */
#define VECTOR_EXTEND(vector, index)                                                               \
    for (; (vector).count <= (index); (vector).count++)                                            \
    VECTOR_RESERVE(vector, 1), memset(&(vector).items[(vector).count], 0, sizeof(*(vector).items))

#define VECTOR_LAST(vector) ((vector).items[(vector).count - 1])

/* Declares `item` as a pointer to each item in turn. */
#define VECTOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector).items) *(item) = (vector).items;                                     \
         (item) && (item) < (vector).items + (vector).count; (item)++)

/* An empty vector may have no items at all, which qsort() does not allow. */
#define VECTOR_SORT(vector, order)                                                                 \
    ((vector).count ? qsort((vector).items, (vector).count, sizeof(*(vector).items), order)        \
                    : (void)0)

/* For an order: below, at or above zero as `left` is below, at or above `right`. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* How many items of a vector that is sorted by the uint64_t `member` have it at or below `value`.
 */
#define VECTOR_COUNT_UP_TO(vector, member, value)                                                  \
    vector_count_up_to((vector).items, (vector).count, sizeof(*(vector).items),                    \
                       offsetof(__typeof__(*(vector).items), member), value)

/* The same. It is faster if the answer is `earlier`, or only a little more. */
#define VECTOR_COUNT_ON_TO(vector, member, value, earlier)                                         \
    vector_count_on_to((vector).items, (vector).count, sizeof(*(vector).items),                    \
                       offsetof(__typeof__(*(vector).items), member), value, earlier)

#define VECTOR_FREE(vector)                                                                        \
    (free((vector).items), (vector).items = NULL, (void)((vector).count = (vector).capacity = 0))

static inline void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = wanted > 2 * *capacity ? wanted : 2 * *capacity;
    return reallocate(items, *capacity, item_size);
}

static inline size_t vector_count_up_to(const void *items, size_t count, size_t item_size,
                                        size_t member_offset, uint64_t value)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (load_u64((const uint8_t *)items + middle * item_size + member_offset) > value)
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

static inline size_t vector_count_on_to(const void *items, size_t count, size_t item_size,
                                        size_t member_offset, uint64_t value, size_t earlier)
{
    enum {
        NEAR = 16
    };
    const uint8_t *members = (const uint8_t *)items + member_offset;

    if (!earlier || earlier > count || load_u64(members + (earlier - 1) * item_size) > value ||
        (earlier + NEAR < count && load_u64(members + (earlier + NEAR) * item_size) <= value))
        return vector_count_up_to(items, count, item_size, member_offset, value);
    while (earlier < count && load_u64(members + earlier * item_size) <= value)
        earlier++;
    return earlier;
}
