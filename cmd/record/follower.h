/*
 * Works out what one emulated thread did from the blocks that it entered and the last instruction
 * that it began in each: which way a branch went, and where a signal came between.
 */
#pragma once

#include "cmd/plugin/channel.h"
#include "cmd/record/encoder.h"

enum {
    NESTED_SIGNAL_LIMIT = 32
};

/* An instruction that began, and whose outcome is not known yet. */
struct open_instruction {
    uint64_t address;
    struct block_position position; /* zero for no instruction */
};

struct address_range {
    uint64_t start, end;
};

/* Zero it, and set the encoder's options and `program`. */
struct follower {
    struct encoder encoder;
    uint64_t block;
    uint64_t first_cycles;
    uint64_t resumptions;
    uint64_t instructions, untraced_instructions;
    const struct address_range *program; /* where the command's own code lies */
    bool missed_program;
    /* What each running signal handler interrupted. One that jumps out leaves its entry behind. */
    struct open_instruction interrupted[NESTED_SIGNAL_LIMIT];
    unsigned signal_depth;
    struct open_instruction resumed; /* after a handler has returned */
};

/* Takes the entries before the first message, and returns how many those were. */
size_t follower_take(struct follower *follower, const struct entry *entries, size_t count);
/* The thread has ended, with this instruction begun. */
void follower_finish(struct follower *follower, struct block_position position);
