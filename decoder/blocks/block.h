/*
 * A block is a straight run of instructions, up to and including a branch. It is decoded once, and
 * then linked to the blocks that follow it. So following a TNT bit takes one load, and only a TIP
 * needs a lookup.
 *
 * Addresses in a block count from the start of its span (see code.h), so processes that load a file
 * at different addresses share its blocks.
 */
#pragma once

#include "decoder/blocks/instruction.h"

#include <stdatomic.h>
#include <stdbool.h>

/* How a block ends. */
enum block_end {
    BLOCK_CONDITIONAL,
    BLOCK_JUMP, /* direct */
    BLOCK_CALL, /* direct */
    BLOCK_RETURN,
    BLOCK_INDIRECT_CALL,
    BLOCK_INDIRECT,  /* any other branch that gets a TIP: a jump, a system call, an IRET */
    BLOCK_NO_BRANCH, /* too long, at its function's end, or before unknown code */
};

enum block_edge {
    EDGE_FALL_THROUGH, /* to the next instruction, which is also where a call returns to */
    EDGE_TAKEN,
};

struct block {
    /*
     * By enum block_edge. NULL until block_link() sets it. Read it with block_next(). A direct jump
     * that `joins_path` has its target in both, so that following a path need not wait for `end`.
     */
    _Atomic(struct block *) next[2];
    uint64_t start, last; /* of the first and last instructions */
    const struct instruction_bytes *last_instruction;
    const struct instruction_bytes **instructions;
    union {
        int32_t displacement; /* of a direct branch */
        /* Of an indirect jump: bytes around it that are known to belong to its function. */
        struct {
            uint16_t below, above;
        } function;
    };
    uint32_t span;  /* a number for the span */
    uint16_t count; /* of instructions */
    uint16_t flags; /* enum branch_flag, of the last instruction */
    uint8_t last_length;
    uint8_t end; /* enum block_end */
    /* Of a linked direct branch: how many of them follow in a row, itself included. */
    _Atomic uint8_t chain;
    bool ends_function : 1;    /* and can run on into what follows, with no branch */
    bool keeps_jumps : 1;      /* as its function does */
    bool joins_path : 1;       /* there, a direct or conditional jump that stays inside */
    bool emulates_ptwrite : 1; /* ends in the jump over perf's signature of an emulated PTWRITE */
};

static inline struct block *block_next(struct block *block, enum block_edge edge)
{
    return atomic_load_explicit(&block->next[edge], memory_order_acquire);
}

static inline bool block_is_direct(const struct block *block)
{
    return block->end == BLOCK_JUMP || block->end == BLOCK_CALL;
}

/* Whether the block's last instruction is an indirect jump whose target is in its own function. */
static inline bool block_jumps_inside(const struct block *block, uint64_t from, uint64_t to)
{
    return block->end == BLOCK_INDIRECT &&
           to - from + block->function.below <
               (uint64_t)block->function.below + block->function.above;
}
