/* Turns a branch between two addresses into a move of the run, and remembers the answer. */
#pragma once

#include "decoder/flow/step.h"
#include "synth/diff/atlas.h"

enum {
    MOVE_CACHE_BITS = 16,
    MOVE_CACHE_WAYS = 2,
    NO_MOVE = TOKEN_PUSH, /* the branch lies outside the scope */
};

struct cached_move {
    uint64_t from, to;
    uint32_t maps_id;
    uint32_t token; /* or NO_MOVE */
    uint64_t identity;
};

struct move_cache {
    struct atlas *atlas;
    struct cached_move *slots;
    VECTOR(struct run_count *)
    calls; /* by token: of the library function that it leads to, or NULL */
};

struct move_cache move_cache_for(struct atlas *atlas);
void move_cache_free(struct move_cache *cache);

const struct cached_move *move_cache_find_rare(struct move_cache *cache, const struct view *view,
                                               const struct step *step, uint64_t to);

static inline uint32_t move_lineage(const struct view *view, uint64_t from)
{
    return from >> 63 ? view->kernel.id : view->user.id;
}

static inline struct cached_move *move_cache_ways(const struct move_cache *cache, uint64_t from,
                                                  uint64_t to, uint32_t maps_id)
{
    uint32_t key = (uint32_t)from + maps_id + (uint32_t)to * 0x2545f491U;
    size_t set = key * 0x9e3779b1U >> (32 - MOVE_CACHE_BITS);

    return &cache->slots[set * MOVE_CACHE_WAYS];
}

static inline bool is_cached_move(const struct cached_move *move, uint64_t from, uint64_t to,
                                  uint32_t maps_id)
{
    return move->from == from && move->to == to && move->maps_id == maps_id;
}

/* `to` stands in for the step's own target; 0 is "outside". Valid until the next call. */
static inline const struct cached_move *move_cache_find(struct move_cache *cache,
                                                        const struct view *view,
                                                        const struct step *step, uint64_t to)
{
    uint32_t maps_id = move_lineage(view, step->from);
    const struct cached_move *ways = move_cache_ways(cache, step->from, to, maps_id);

    return UNLIKELY(!is_cached_move(ways, step->from, to, maps_id))
               ? move_cache_find_rare(cache, view, step, to)
               : ways;
}
