/*
 * The block cache. A block is a straight run of instructions, up to and including a branch. It is
 * decoded once, and then linked to the blocks that follow it. So following a TNT bit takes one
 * load, and only a TIP needs a lookup.
 *
 * All threads share one cache. Addresses in a block count from the start of its span (see code.h),
 * so processes that load a file at different addresses share its blocks too.
 */
#pragma once

#include "decoder/blocks/code.h"
#include "decoder/blocks/instruction.h"

#include <stdatomic.h>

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
    /* By enum block_edge. NULL until block_link() sets it. Read it with block_next(). */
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
    bool emulates_ptwrite : 1; /* ends in the jump over perf's signature of an emulated PTWRITE */
};

/* No chain of linked direct branches is longer, and none is a cycle. */
#define BLOCK_CHAIN_LIMIT 64

struct block_cache;

/* Unless it keeps `all_bytes`, only the last of a block's `instructions` has more than a length. */
struct block_cache *block_cache_new(bool all_bytes);
void block_cache_free(struct block_cache *cache);
size_t block_cache_size(const struct block_cache *cache);
/* Drops every block and begins a new generation. No other thread may be using the cache. */
void block_cache_clear(struct block_cache *cache);

/* One of a block's instructions, with its bytes, which are read again if they were not kept. */
const struct instruction_bytes *block_instruction(struct block_cache *cache,
                                                  const struct code_source *source,
                                                  const struct block *block, size_t index);
/* Links two blocks, unless following the link could ever be wrong or skip a step. */
void block_link(struct block *from, enum block_edge edge, struct block *to);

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

#define BLOCK_FINDER_SLOTS 8192
#define BLOCK_FINDER_PAGES 2048

/* A part of the memory of the cache that one thread has to itself. */
struct slab {
    uint8_t *next;
    size_t left;
};

/* One thread's access to the cache, which seldom needs a lock. Start with only `cache` set. */
struct block_finder {
    struct block_cache *cache;
    uint32_t generation;
    struct slab blocks, entries, instructions;
    struct block_page *spare_page;
    /* The results of recent lookups. */
    struct block_page *pages[BLOCK_FINDER_PAGES];
    struct block_finder_slot {
        uint64_t ip, maps_id;
        struct block *block;
    } slots[BLOCK_FINDER_SLOTS];
};

/* The block that starts at `ip`, or NULL if there is no code. */
struct block *block_cache_get(struct block_finder *finder, const struct code_source *source,
                              uint64_t ip, bool guest);

static inline struct block_finder_slot *block_finder_slot(struct block_finder *finder, uint64_t ip)
{
    return &finder->slots[(ip * 0x9e3779b97f4a7c15) >> 51];
}

/* As block_cache_get(), but tries the thread's recent lookups first. */
static inline struct block *block_find(struct block_finder *finder,
                                       const struct code_source *source, uint64_t ip, bool guest)
{
    struct block_finder_slot *slot = block_finder_slot(finder, ip);

    if (slot->ip == ip && slot->maps_id == source->maps_id[guest])
        return slot->block;

    struct block *block = block_cache_get(finder, source, ip, guest);

    if (block)
        *slot = (struct block_finder_slot){ip, source->maps_id[guest], block};
    return block;
}

/* Forgets all blocks if the cache has been cleared since the last call. */
void block_finder_refresh(struct block_finder *finder);
