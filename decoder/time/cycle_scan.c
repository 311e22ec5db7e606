/*
 * A finite automaton that takes one byte at a time.
 *
 * Reading packet by packet is slow: the kind of the next packet is hard to predict, and its
 * position depends on loads from the last. Here each byte indexes two tables, and no load depends
 * on another. A row of a table is a word that holds the result for every state, and a state is the
 * shift that selects its part of that word.
 */
#include "decoder/time/cycle_scan.h"

#include "decoder/base/hints.h"
#include "decoder/packet/frequent.h"

enum {
    STATE_BITS = 6,
    STATE_MASK = (1 << STATE_BITS) - 1,
    CYCLES_MASK = 0xfff,
    STRIDE = 8, /* bytes between two looks at the state */

    /* The states. One that has N bytes of an address to pass is N * STATE_BITS. */
    BETWEEN_PACKETS = 0,
    LONGEST_ADDRESS = 6,
    INSIDE_CYC = 48, /* so far up that its cycles show in no other state */
    STOPPED = 54,    /* for good */
};

/* With `count` bytes of an address to go, any byte leads to the state with one fewer. */
#define PASS_ONE_OF(count) ((uint64_t)((count)-1) * STATE_BITS << (count)*STATE_BITS)
#define PASS_ADDRESS                                                                               \
    (PASS_ONE_OF(1) | PASS_ONE_OF(2) | PASS_ONE_OF(3) | PASS_ONE_OF(4) | PASS_ONE_OF(5) |          \
     PASS_ONE_OF(LONGEST_ADDRESS))
/* The state after the first byte of a CYC, a TIP, a short TNT or any other packet. */
#define AFTER_FIRST_BYTE(byte)                                                                     \
    ((byte) % 4 == 3 ? (byte) / 4 % 2 * INSIDE_CYC                                                 \
     : (byte) % 32 == OPCODE_TIP && TIP_LENGTH(byte) - 1 <= LONGEST_ADDRESS                        \
         ? (TIP_LENGTH(byte) - 1) * STATE_BITS                                                     \
     : (byte) % 2 == 0 && (byte) > OPCODE_EXTENDED ? BETWEEN_PACKETS                               \
                                                   : STOPPED)
#define NEXT_STATES(byte)                                                                          \
    (AFTER_FIRST_BYTE(byte) | PASS_ADDRESS | (uint64_t)((byte) % 2) * STOPPED << INSIDE_CYC |      \
     (uint64_t)STOPPED << STOPPED)
/* The first byte of a CYC has the low five bits of its count, and the second the next seven. */
#define CYCLES(byte)                                                                               \
    (((byte) % 4 == 3 ? (byte) / 8 : 0) | (uint64_t)((byte) / 2) * 32 << INSIDE_CYC)

#define ROWS_4(row, first) row(first), row((first) + 1), row((first) + 2), row((first) + 3)
#define ROWS_16(row, first)                                                                        \
    ROWS_4(row, first), ROWS_4(row, (first) + 4), ROWS_4(row, (first) + 8),                        \
        ROWS_4(row, (first) + 12)
#define ROWS_64(row, first)                                                                        \
    ROWS_16(row, first), ROWS_16(row, (first) + 16), ROWS_16(row, (first) + 32),                   \
        ROWS_16(row, (first) + 48)
#define ROWS(row) ROWS_64(row, 0U), ROWS_64(row, 64U), ROWS_64(row, 128U), ROWS_64(row, 192U)

static const uint64_t next_states[256] = {ROWS(NEXT_STATES)};
static const uint64_t added_cycles[256] = {ROWS(CYCLES)};

struct automaton {
    const uint8_t *at;
    uint64_t cycles;
    uint64_t state, state_before; /* only the bits of STATE_MASK count */
};

/* False, with nothing changed, if the automaton stops within these bytes. */
ALWAYS_INLINE bool pass_bytes(struct automaton *automaton, unsigned count)
{
    struct automaton next = *automaton;

#pragma GCC unroll 8
    for (unsigned index = 0; index < count; index++, next.at++) {
        next.cycles += added_cycles[*next.at] >> (next.state & STATE_MASK) & CYCLES_MASK;
        next.state_before = next.state;
        next.state = next_states[*next.at] >> (next.state & STATE_MASK);
    }
    if ((next.state & STATE_MASK) == STOPPED)
        return false;
    *automaton = next;
    return true;
}

void cycle_scan_frequent(struct cycle_scan *scan)
{
    if (scan->packets.context != CONTEXT_NO_BLOCK ||
        scan->packets.end - scan->packets.at < PACKET_MAX_LENGTH)
        return;

    const uint8_t *limit = scan->packets.end - PACKET_MAX_LENGTH;
    struct automaton automaton = {.at = scan->packets.at, .cycles = scan->cycles};

    while (automaton.at < limit && pass_bytes(&automaton, STRIDE))
        continue;
    while ((automaton.at < limit || automaton.state & STATE_MASK) && pass_bytes(&automaton, 1))
        continue;

    uint64_t before = automaton.state_before & STATE_MASK;

    /* A longer CYC shows only in its second byte, and is left whole to the caller. */
    if ((automaton.state & STATE_MASK) == INSIDE_CYC)
        automaton.cycles -= added_cycles[*--automaton.at] & CYCLES_MASK;
    else if (automaton.at != scan->packets.at)
        scan->after_cyc =
            before == INSIDE_CYC || (before == BETWEEN_PACKETS && starts_cyc(automaton.at[-1]));
    scan->packets.at = automaton.at;
    scan->cycles = automaton.cycles;
}
