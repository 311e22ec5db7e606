/* The block cache finds the block at an address, and decodes it if need be. Threads share it. */
#pragma once

#include "decoder/blocks/block.h"
#include "decoder/blocks/code.h"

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
