/* What follows each x86 opcode, after the opcode maps of the Intel SDM, APX and AMD manuals. */
#pragma once

#include <stdint.h>

/* The values are the letters of the tables. */
enum x86_operands {
    OPERANDS_INVALID = '!',
    OPERANDS_NONE = '.',
    OPERANDS_BYTE = 'b',
    OPERANDS_WORD = 'w',
    OPERANDS_WORD_AND_BYTE = 'e',
    OPERANDS_SIZED = 'z',      /* two or four bytes, by operand size */
    OPERANDS_FULL_SIZED = 'v', /* two, four or eight bytes, by operand size */
    OPERANDS_RELATIVE = 'j',   /* sized, except that 64-bit code always has four bytes */
    OPERANDS_ADDRESS = 'a',
    OPERANDS_FAR_POINTER = 'f',
    OPERANDS_MODRM = 'm',
    OPERANDS_MODRM_REGISTER = 'r', /* the mod field is ignored */
    OPERANDS_MODRM_BYTE = 'B',
    OPERANDS_MODRM_WORD = 'W',
    OPERANDS_MODRM_DOUBLEWORD = 'D',
    OPERANDS_MODRM_SIZED = 'Z',
    OPERANDS_MODRM_TEST_BYTE = 't', /* TEST alone in its group has an immediate */
    OPERANDS_MODRM_TEST_SIZED = 'T',
};

enum x86_encoding {
    ENCODING_LEGACY,
    ENCODING_VEX,
    ENCODING_EVEX,
    ENCODING_XOP,
};

/* The prefix that selects among the instructions of one opcode, numbered as in VEX.pp. */
enum x86_mandatory_prefix {
    PREFIX_NONE,
    PREFIX_66,
    PREFIX_F3,
    PREFIX_F2,
};

/* Numbered as in VEX, EVEX and XOP prefixes. */
enum x86_map {
    MAP_PRIMARY = 0,
    MAP_0F = 1,
    MAP_0F38 = 2,
    MAP_0F3A = 3,
    MAP_APX = 4,
    MAP_HALF_FLOAT_5 = 5,
    MAP_HALF_FLOAT_6 = 6,
    MAP_MSR = 7,
    MAP_XOP_8 = 8,
    MAP_XOP_9 = 9,
    MAP_XOP_10 = 10,
};

struct x86_opcode {
    enum x86_encoding encoding;
    enum x86_mandatory_prefix mandatory_prefix;
    uint8_t map; /* enum x86_map, or a number that no processor defines */
    uint8_t byte;
};

enum x86_operands x86_operands_of(const struct x86_opcode *opcode);
