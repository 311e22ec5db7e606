/*
 * Random x86 programs. Each instruction is known by construction, so that running one needs no
 * decoder. Direct jumps and calls only go forward: every loop costs a packet.
 */
#pragma once

#include "tests/random/dice.h"

enum operation {
    OPERATION_PLAIN,
    OPERATION_CONDITIONAL,
    OPERATION_JUMP,
    OPERATION_CALL,
    OPERATION_CALL_NEXT, /* finds its own address; no return follows */
    OPERATION_INDIRECT_JUMP,
    OPERATION_INDIRECT_CALL,
    OPERATION_RETURN,
    OPERATION_SYSTEM_CALL,
    OPERATION_PTWRITE,
    OPERATION_TRANSACTION, /* begins or ends one */
    OPERATION_INTERRUPT_FLAG,
    /* The kernel's own. */
    OPERATION_LEAVE_KERNEL,
    OPERATION_UNLESS_SWITCHING, /* a conditional branch over the call to the scheduler */
    OPERATION_SWITCH_OUT,
    OPERATION_SWITCH_IN,
};

/* The first functions of a kernel. */
enum kernel_function {
    KERNEL_SYSTEM_CALL,
    KERNEL_INTERRUPT,
    KERNEL_SCHEDULE,
    KERNEL_SCHEDULE_OUT,
    KERNEL_SWITCH_TO,
    KERNEL_TRACEPOINT,
    KERNEL_FIRST_RANDOM,
};

struct random_instruction {
    enum operation operation;
    uint32_t offset;
    uint32_t function;
    uint32_t target; /* of a direct branch: the index of an instruction */
    uint8_t displacement_size;
};

enum code_kind {
    CODE_64_BIT,
    CODE_32_BIT,
    CODE_KERNEL,
};

struct random_code {
    enum code_kind kind;
    VECTOR(struct random_instruction) instructions;
    VECTOR(uint32_t) functions; /* the first instruction of each, and then their count */
    VECTOR(uint8_t) bytes;
};

static inline uint32_t code_function_count(const struct random_code *code)
{
    return (uint32_t)code->functions.count - 1;
}

struct random_code code_generate(struct dice *dice, enum code_kind kind);
void code_free(struct random_code *code);

/* The offset at which a function starts; for one past the last, the size of the code. */
uint32_t code_function_offset(const struct random_code *code, uint32_t function);

/*
 * Writes an ELF file whose functions are named after it. With `spoil`, a few instructions are not
 * those that ran.
 */
void code_write(const struct random_code *code, uint64_t address, struct dice *spoil,
                const char *folder, const char *path);
