#include "cmd/plugin/positions.h"

static enum transfer transfer_of(const struct x86_instruction *instruction)
{
    bool direct = instruction->target == X86_DIRECT;

    if (instruction->is_far)
        return TRANSFER_FAR;
    switch (instruction->operation) {
    case X86_CONDITIONAL_JUMP:
    case X86_LOOP:
        return TRANSFER_CONDITIONAL;
    case X86_JUMP:
        return direct ? TRANSFER_JUMP : TRANSFER_INDIRECT_JUMP;
    case X86_CALL:
        return direct ? TRANSFER_CALL : TRANSFER_INDIRECT_CALL;
    case X86_RETURN:
        return TRANSFER_RETURN;
    case X86_IRET:
        return TRANSFER_FAR;
    case X86_INT:
    case X86_SYSCALL:
        return TRANSFER_KERNEL;
    default:
        return TRANSFER_NONE;
    }
}

struct block_position position_of(const uint8_t *block, size_t offset, size_t size, size_t index,
                                  enum x86_mode mode)
{
    struct x86_instruction instruction = {.length = (uint8_t)size};

    x86_decode(block + offset, size, mode, &instruction);
    return (struct block_position){
        .displacement = instruction.displacement,
        .offset = offset,
        .length = instruction.length,
        .transfer = transfer_of(&instruction),
        .ordinal = index + 1,
    };
}

/*
 * When each opcode cannot fault, in a row for each high nibble: 'a' always, 'r' with a register
 * operand, 'm' with a memory operand, and a digit with a register operand if the reg field of ModRM
 * is below that digit.
 */
typedef char safety_map[16][17];

static const safety_map primary_safety = {
    /* 0 */ "rrrraa..rrrraa..",
    /* 1 */ "rrrraa..rrrraa..",
    /* 2 */ "rrrraa..rrrraa..",
    /* 3 */ "rrrraa..rrrraa..",
    /* 4 */ "................",
    /* 5 */ "................",
    /* 6 */ "...r.....r.r....",
    /* 7 */ "................",
    /* 8 */ "rr.rrrrrrrrr.m..",
    /* 9 */ "aaaaaaaaaa......",
    /* a */ "........aa......",
    /* b */ "aaaaaaaaaaaaaaaa",
    /* c */ "rr....11........",
    /* d */ "rrrr............",
    /* e */ "................",
    /* f */ "......11......22",
};

static const safety_map safety_0f = {
    /* 0 */ "................",
    /* 1 */ "..............aa",
    /* 2 */ "................",
    /* 3 */ "................",
    /* 4 */ "rrrrrrrrrrrrrrrr",
    /* 5 */ "................",
    /* 6 */ "................",
    /* 7 */ "................",
    /* 8 */ "................",
    /* 9 */ "rrrrrrrrrrrrrrrr",
    /* a */ "...r...........r",
    /* b */ "......rr....rrrr",
    /* c */ "........aaaaaaaa",
    /* d */ "................",
    /* e */ "................",
    /* f */ "................",
};

bool cannot_fault(const uint8_t *bytes, size_t size, enum x86_mode mode)
{
    const uint8_t *end = bytes + size;
    bool escaped;

    if (bytes < end && *bytes == 0x66)
        bytes++;
    if (bytes < end && mode == X86_MODE_64 && *bytes >> 4 == 4)
        bytes++;
    escaped = bytes < end && *bytes == 0x0f;
    bytes += escaped;
    if (bytes == end)
        return false;

    char safety = (escaped ? safety_0f : primary_safety)[*bytes >> 4][*bytes & 15];

    if (safety == 'a' || safety == '.' || ++bytes == end)
        return safety == 'a';
    if (*bytes >> 6 != 3)
        return safety == 'm';
    return safety == 'r' || (safety != 'm' && (*bytes >> 3 & 7) < safety - '0');
}
