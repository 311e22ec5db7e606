#include "decoder/x86/x86_opcodes.h"

#include <stdbool.h>
#include <string.h>

/* A row for each high nibble. Undefined opcodes have no operands, which is how perf walks them. */
typedef char opcode_map[16][17];

static const opcode_map primary_map = {
    /* 0 */ "mmmmbz..mmmmbz..",
    /* 1 */ "mmmmbz..mmmmbz..",
    /* 2 */ "mmmmbz..mmmmbz..",
    /* 3 */ "mmmmbz..mmmmbz..",
    /* 4 */ "................",
    /* 5 */ "................",
    /* 6 */ "..mm....zZbB....",
    /* 7 */ "bbbbbbbbbbbbbbbb",
    /* 8 */ "BZBBmmmmmmmmmmmm",
    /* 9 */ "..........f.....",
    /* a */ "aaaa....bz......",
    /* b */ "bbbbbbbbvvvvvvvv",
    /* c */ "BBw.mmBZe.w..b..",
    /* d */ "mmmmbb..mmmmmmmm",
    /* e */ "bbbbbbbbjjfb....",
    /* f */ "......tT......mm",
};

static const opcode_map map_0f = {
    /* 0 */ "mmmm.........m.B",
    /* 1 */ "mmmmmmmmmmmmmmmm",
    /* 2 */ "rrrr....mmmmmmmm",
    /* 3 */ "................",
    /* 4 */ "mmmmmmmmmmmmmmmm",
    /* 5 */ "mmmmmmmmmmmmmmmm",
    /* 6 */ "mmmmmmmmmmmmmmmm",
    /* 7 */ "BBBBmmm.mm..mmmm",
    /* 8 */ "jjjjjjjjjjjjjjjj",
    /* 9 */ "mmmmmmmmmmmmmmmm",
    /* a */ "...mBmmm...mBmmm",
    /* b */ "mmmmmmmmmmBmmmmm",
    /* c */ "mmBmBBBm........",
    /* d */ "mmmmmmmmmmmmmmmm",
    /* e */ "mmmmmmmmmmmmmmmm",
    /* f */ "mmmmmmmmmmmmmmmm",
};

/* Map 0F under a VEX or EVEX prefix. */
static const opcode_map vector_map_0f = {
    /* 0 */ "!!!!!!!!!!!!!!!!",
    /* 1 */ "mmmmmmmm!!!!!!!!",
    /* 2 */ "!!!!!!!!mmmmmmmm",
    /* 3 */ "!!!!!!!!!!!!!!!!",
    /* 4 */ "!mm!mmmm!!mm!!!!",
    /* 5 */ "mmmmmmmmmmmmmmmm",
    /* 6 */ "mmmmmmmmmmmmmmmm",
    /* 7 */ "BBBBmmm.mmmmmmmm",
    /* 8 */ "!!!!!!!!!!!!!!!!",
    /* 9 */ "mmmm!!!!mm!!!!!!",
    /* a */ "!!!!!!!!!!!!!!m!",
    /* b */ "!!!!!!!!!!!!!!!!",
    /* c */ "!!B!BBB!!!!!!!!!",
    /* d */ "mmmmmmmmmmmmmmmm",
    /* e */ "mmmmmmmmmmmmmmmm",
    /* f */ "mmmmmmmmmmmmmmm!",
};

/*
 * The selectors with which VEX defines each opcode of map 0F: a hexadecimal digit, a bit for each.
 */
static const opcode_map vex_0f_selectors = {
    /* 0 */ "0000000000000000",
    /* 1 */ "fff3337300000000",
    /* 2 */ "0000000033c3cc33",
    /* 3 */ "0000000000000000",
    /* 4 */ "0330333300330000",
    /* 5 */ "3f553333fff7ffff",
    /* 6 */ "2222222222222226",
    /* 7 */ "e22222210000aa66",
    /* 8 */ "0000000000000000",
    /* 9 */ "33bb000033000000",
    /* a */ "00000000000000f0",
    /* b */ "0000000000000000",
    /* c */ "00f0223000000000",
    /* d */ "a222222222222222",
    /* e */ "222222e222222222",
    /* f */ "8222222222222220",
};

/* The integer instructions that APX promotes to EVEX. */
static const opcode_map apx_map = {
    /* 0 */ "mmmm!!!!mmmm!!!!",
    /* 1 */ "mmmm!!!!mmmm!!!!",
    /* 2 */ "mmmmB!!!mmmmB!!!",
    /* 3 */ "mmmm!!!!mmmm!!!!",
    /* 4 */ "mmmmmmmmmmmmmmmm",
    /* 5 */ "!!!!!!!!!!!!!!!!",
    /* 6 */ "mm!!!mm!!Z!B!!!!",
    /* 7 */ "!!!!!!!!!!!!!!!!",
    /* 8 */ "BZ!Bmm!!m!mm!!!m",
    /* 9 */ "!!!!!!!!!!!!!!!!",
    /* a */ "!!!!!m!!!!!!!m!m",
    /* b */ "!!!!!!!!!!!!!!!!",
    /* c */ "BB!!!!!!!!!!!!!!",
    /* d */ "mmmmB!!!mmmmmmmm",
    /* e */ "!!!!!!!!!!!!!!!!",
    /* f */ "mmm!mmtTmm!!m!mm",
};

static enum x86_operands look_up(const opcode_map map, uint8_t byte)
{
    return (enum x86_operands)map[byte >> 4][byte & 15];
}

static enum x86_operands legacy_0f_operands(const struct x86_opcode *opcode)
{
    /* These are undefined without a prefix. */
    static const uint8_t prefixed_only[] = {0x6c, 0x6d, 0x7c, 0x7d, 0xb8, 0xd0, 0xd6, 0xe6, 0xf0};

    /* AMD's EXTRQ and INSERTQ share the opcode of VMREAD. */
    if (opcode->byte == 0x78 &&
        (opcode->mandatory_prefix == PREFIX_66 || opcode->mandatory_prefix == PREFIX_F2))
        return OPERANDS_MODRM_WORD;
    if (opcode->mandatory_prefix == PREFIX_NONE &&
        memchr(prefixed_only, opcode->byte, sizeof(prefixed_only)))
        return OPERANDS_NONE;
    return look_up(map_0f, opcode->byte);
}

static enum x86_operands vector_0f_operands(const struct x86_opcode *opcode)
{
    char digit = vex_0f_selectors[opcode->byte >> 4][opcode->byte & 15];
    int selectors = digit <= '9' ? digit - '0' : digit - 'a' + 10;

    /* Stray bytes often look like VEX, and perf stops at those that are no instruction. */
    if (opcode->encoding == ENCODING_VEX && !(selectors >> opcode->mandatory_prefix & 1))
        return OPERANDS_INVALID;
    return look_up(vector_map_0f, opcode->byte);
}

/* XOP has three maps. With any other number, its prefix is read as a POP. */
static enum x86_operands xop_operands(const struct x86_opcode *opcode)
{
    if (opcode->map == MAP_XOP_8)
        return OPERANDS_MODRM_BYTE;
    return opcode->map == MAP_XOP_9 ? OPERANDS_MODRM : OPERANDS_MODRM_DOUBLEWORD;
}

enum x86_operands x86_operands_of(const struct x86_opcode *opcode)
{
    bool legacy = opcode->encoding == ENCODING_LEGACY;
    bool evex = opcode->encoding == ENCODING_EVEX;

    if (opcode->encoding == ENCODING_XOP)
        return xop_operands(opcode);
    switch (opcode->map) {
    case MAP_PRIMARY:
        return legacy ? look_up(primary_map, opcode->byte) : OPERANDS_INVALID;
    case MAP_0F:
        return legacy ? legacy_0f_operands(opcode) : vector_0f_operands(opcode);
    case MAP_0F38:
        return OPERANDS_MODRM;
    case MAP_0F3A:
        return OPERANDS_MODRM_BYTE;
    case MAP_APX:
        return evex ? look_up(apx_map, opcode->byte) : OPERANDS_INVALID;
    case MAP_HALF_FLOAT_5: /* VEX has only the dot products of AMX-FP8 here */
        return evex || opcode->byte == 0xfd ? OPERANDS_MODRM : OPERANDS_INVALID;
    case MAP_HALF_FLOAT_6:
        return evex ? OPERANDS_MODRM : OPERANDS_INVALID;
    case MAP_MSR:
        return opcode->byte == 0xf6 || opcode->byte == 0xf8 ? OPERANDS_MODRM_DOUBLEWORD
                                                            : OPERANDS_INVALID;
    default:
        return OPERANDS_INVALID;
    }
}
