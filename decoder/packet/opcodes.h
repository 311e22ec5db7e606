/* The first bytes of the frequent packets, for code that tells them apart without packets.def. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    OPCODE_PAD = 0x00,
    OPCODE_EXTENDED = 0x02,
    OPCODE_TIP = 0x0d, /* the low five bits; the other three are IPBytes */
    OPCODE_MTC = 0x59,
    OPCODE_LONG_TNT = 0xa3, /* after OPCODE_EXTENDED */
    OPCODE_OVF = 0xf3,      /* likewise */
};

/* A short TNT is one byte: from the top, a stop bit, up to six TNT bits and a 0. */
static inline bool starts_short_tnt(uint8_t byte)
{
    return !(byte & 1) && byte > OPCODE_EXTENDED;
}

static inline bool starts_tip(uint8_t byte)
{
    return (byte & 0x1f) == OPCODE_TIP;
}

static inline bool starts_cyc(uint8_t byte)
{
    return (byte & 3) == 3;
}

/* For 1 to SHORT_TNT_CAPACITY TNT bits below a stop bit. */
static inline uint8_t short_tnt_byte(uint64_t marked_bits)
{
    return (uint8_t)(marked_bits << 1);
}
