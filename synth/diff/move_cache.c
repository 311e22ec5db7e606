#include "synth/diff/move_cache.h"

struct move_cache move_cache_for(struct atlas *atlas)
{
    return (struct move_cache){
        .atlas = atlas,
        .slots = allocate_resident(MOVE_CACHE_WAYS << MOVE_CACHE_BITS, sizeof(struct cached_move))};
}

void move_cache_free(struct move_cache *cache)
{
    free(cache->slots);
    VECTOR_FREE(cache->calls);
}

static enum move_kind kind_of(unsigned flags)
{
    if (flags & BRANCH_RETURN)
        return MOVE_RETURN;
    if (flags & BRANCH_CALL)
        return flags & (BRANCH_SYSCALL | BRANCH_INTERRUPT) ? MOVE_SYSTEM_CALL : MOVE_CALL;
    return flags & BRANCH_CONDITIONAL ? MOVE_BRANCH : MOVE_JUMP;
}

static void chart_move(struct move_cache *cache, const struct view *view, unsigned flags,
                       struct cached_move *move)
{
    struct atlas *atlas = cache->atlas;
    enum move_kind kind = kind_of(flags);
    const struct run_place *from = atlas_place(atlas, view, move->from);
    const struct run_place *to = move->to ? atlas_place(atlas, view, move->to) : NULL;

    if (!from && (!to || kind == MOVE_RETURN)) {
        move->token = NO_MOVE;
        return;
    }
    if (!from) {
        from = atlas_outside_place(atlas, view, 0);
        kind = MOVE_ENTRY;
    } else if (!to) {
        to = atlas_outside_place(atlas, view, kind == MOVE_RETURN ? 0 : move->to);
    }
    move->token = run_move_token(atlas->run, kind, from, to);
    move->identity = run_move_of(atlas->run, move->token)->identity;
    while (cache->calls.count <= move->token)
        VECTOR_PUSH(cache->calls, NULL);
    if (to->outside && *to->name && !cache->calls.items[move->token])
        cache->calls.items[move->token] = draft_counts_add(
            &atlas->drafts, (struct draft_count){
                                .count = {.kind = COUNT_CALL, .library = "", .name = to->name},
                                .signature = to->signature,
                            });
}

/* The older of two neighbours gives way, so that two busy branches do not evict each other. */
const struct cached_move *move_cache_find_rare(struct move_cache *cache, const struct view *view,
                                               const struct step *step, uint64_t to)
{
    uint32_t maps_id = move_lineage(view, step->from);
    struct cached_move *ways = move_cache_ways(cache, step->from, to, maps_id);

    if (is_cached_move(&ways[1], step->from, to, maps_id))
        return &ways[1];
    ways[1] = ways[0];
    ways[0] = (struct cached_move){.from = step->from, .to = to, .maps_id = maps_id};
    chart_move(cache, view, step->flags, ways);
    return ways;
}
