/* Turns a branch between two addresses into an edge of the run, and caches the answer. */
#pragma once

#include "decoder/flow/step.h"
#include "synth/capture/scope_index.h"

enum {
    EDGE_CACHE_BITS = 16,
    EDGE_CACHE_WAYS = 2,
    NO_EDGE = TOKEN_PUSH, /* the branch lies outside the scope */
};

struct cached_edge {
    uint64_t from, to;
    uint32_t maps_id;
    uint32_t token; /* or NO_EDGE */
    uint64_t identity;
};

struct edge_cache {
    struct scope_index *code;
    struct cached_edge *slots;
    /* By token: the count of the library function that the edge leads to, or NULL. */
    VECTOR(struct run_count *) calls;
};

struct edge_cache edge_cache_for(struct scope_index *code);
void edge_cache_free(struct edge_cache *cache);

const struct cached_edge *edge_cache_miss(struct edge_cache *cache, const struct view *view,
                                          const struct step *step, uint64_t to);

static inline struct cached_edge *edge_cache_ways(const struct edge_cache *cache, uint64_t from,
                                                  uint64_t to, uint32_t maps_id)
{
    uint32_t key = (uint32_t)from + maps_id + (uint32_t)to * 0x2545f491U;
    size_t set = key * 0x9e3779b1U >> (32 - EDGE_CACHE_BITS);

    return &cache->slots[set * EDGE_CACHE_WAYS];
}

static inline bool is_cached_edge(const struct cached_edge *edge, uint64_t from, uint64_t to,
                                  uint32_t maps_id)
{
    return edge->from == from && edge->to == to && edge->maps_id == maps_id;
}

/* `to` stands in for the step's own target; 0 is "outside". Valid until the next call. */
static inline const struct cached_edge *edge_cache_find(struct edge_cache *cache,
                                                        const struct view *view,
                                                        const struct step *step, uint64_t to)
{
    uint32_t maps_id = view_maps_id(view, step->from);
    const struct cached_edge *ways = edge_cache_ways(cache, step->from, to, maps_id);

    return UNLIKELY(!is_cached_edge(ways, step->from, to, maps_id))
               ? edge_cache_miss(cache, view, step, to)
               : ways;
}
