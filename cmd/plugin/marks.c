#include "cmd/plugin/marks.h"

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

struct mark mark_of(const uint8_t *block, size_t offset, size_t size, size_t index,
                    enum x86_mode mode)
{
    struct x86_instruction instruction = {.length = (uint8_t)size};

    x86_decode(block + offset, size, mode, &instruction);
    return (struct mark){
        .displacement = instruction.displacement,
        .offset = offset,
        .length = instruction.length,
        .transfer = transfer_of(&instruction),
        .ordinal = index + 1,
    };
}

/* The opcodes that can do no more with register operands than to compute. */
static bool only_computes(uint8_t opcode)
{
    return (opcode < 0x40 && (opcode & 7) < 4) ||                  /* arithmetic */
           (opcode >= 0x80 && opcode <= 0x8b && opcode != 0x82) || /* with constants; TEST; MOV */
           opcode == 0x63 || opcode == 0xc0 || opcode == 0xc1 || opcode >> 2 == 0xd0 >> 2;
}

static bool only_computes_0f(uint8_t opcode)
{
    return opcode >> 4 == 4 || opcode >> 4 == 9 || /* CMOVcc and SETcc */
           (opcode & 0xf6) == 0xb6;                /* MOVZX and MOVSX */
}

bool cannot_fault(const uint8_t *bytes, size_t size, enum x86_mode mode)
{
    enum {
        REGISTER_OPERAND = 0xc0,
        LEA = 0x8d
    };

    if (mode == X86_MODE_64 && bytes[0] >> 4 == 4) {
        bytes++;
        size--;
    }
    if (size < 2)
        return false;
    if (bytes[0] == 0x0f)
        return size > 2 && only_computes_0f(bytes[1]) && bytes[2] >= REGISTER_OPERAND;
    if (bytes[0] == LEA)
        return bytes[1] < REGISTER_OPERAND;
    return bytes[0] >> 4 == 0xb || /* MOV of a constant */
           (only_computes(bytes[0]) && bytes[1] >= REGISTER_OPERAND);
}
