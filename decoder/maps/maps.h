/*
 * Changing address spaces. A space is a balanced tree whose nodes are shared between versions: a
 * change copies the nodes on its path that a view may hold, and reuses the others.
 */
#pragma once

#include "decoder/files/spill_arena.h"
#include "decoder/maps/map.h"

/* Owns the nodes and mappings of any number of spaces. A zeroed pool is empty. */
struct maps_pool {
    struct spill_arena store;
    uint64_t epoch; /* nodes made in an earlier one never change again */
    uint32_t last_lineage;
};

struct maps maps_new(struct maps_pool *pool);
/* Both go their own way from here on. */
struct maps maps_fork(struct maps_pool *pool, const struct maps *parent);

/* Call before handing out a copy of a space, which then stays as it is. */
static inline void maps_pool_freeze(struct maps_pool *pool)
{
    pool->epoch++;
}

/* Adds a copy of the mapping, and trims or drops those that it covers. An empty one is ignored. */
void maps_insert(struct maps_pool *pool, struct maps *space, const struct map *map);
void maps_remove(struct maps_pool *pool, struct maps *space, uint64_t start, uint64_t end);

/* The end of a range, which stops at the top of memory. */
static inline uint64_t range_end(uint64_t start, uint64_t size)
{
    return size > UINT64_MAX - start ? UINT64_MAX : start + size;
}
