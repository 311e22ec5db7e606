/* Seeded choices. Roll at most once in an expression: C leaves the order of operands open. */
#pragma once

#include "tests/support/packet_soup.h"

struct dice {
    uint64_t state;
};

/* Separate streams of one seed, so that a change to one part leaves the others as they were. */
static inline struct dice dice_for(uint64_t seed, uint64_t stream)
{
    uint64_t state = seed * 1000003 + stream;

    return (struct dice){soup_random(&state)};
}

static inline uint64_t roll_word(struct dice *dice)
{
    return soup_random(&dice->state);
}

/* From 0 to `count - 1`. */
static inline uint32_t roll(struct dice *dice, size_t count)
{
    return (uint32_t)(roll_word(dice) % count);
}

static inline uint32_t roll_between(struct dice *dice, uint32_t least, uint32_t most)
{
    return least + roll(dice, most - least + 1);
}

static inline bool one_in(struct dice *dice, unsigned count)
{
    return roll(dice, count) == 0;
}

#define PICK(dice, array) ((array)[roll(dice, COUNT_OF(array))])
