#include "decoder/maps/maps.h"

enum side {
    BELOW,
    ABOVE
};

/* An AVL tree, ordered by address. */
struct map_node {
    const struct map *map;
    struct map_node *child[2];
    uint64_t epoch : 56, height : 8;
};

#define EPOCH_MASK ((UINT64_C(1) << 56) - 1)

const struct map *maps_next(const struct maps *space, uint64_t address)
{
    const struct map *lowest = NULL;

    for (const struct map_node *node = space->root; node;) {
        if (node->map->end <= address) {
            node = node->child[ABOVE];
            continue;
        }
        lowest = node->map;
        if (lowest->start <= address)
            break;
        node = node->child[BELOW];
    }
    return lowest;
}

const struct map *maps_find(const struct maps *space, uint64_t address)
{
    const struct map *map = maps_next(space, address);

    return map && map->start <= address ? map : NULL;
}

static struct map_node *copy_node(struct maps_pool *pool, const struct map_node *node)
{
    struct map_node *copy = spill_arena_copy(&pool->store, node, sizeof(*node));

    copy->epoch = pool->epoch & EPOCH_MASK;
    return copy;
}

static struct map_node *writable(struct maps_pool *pool, struct map_node *node)
{
    return node->epoch == pool->epoch ? node : copy_node(pool, node);
}

static int height(const struct map_node *node)
{
    return node ? (int)node->height : 0;
}

static int lean(const struct map_node *node, int side)
{
    return height(node->child[side]) - height(node->child[!side]);
}

static struct map_node *measured(struct map_node *node)
{
    node->height = (uint8_t)(1 + height(node->child[lean(node, ABOVE) > 0]));
    return node;
}

/* Makes a child the root of the subtree. */
static struct map_node *lift(struct maps_pool *pool, struct map_node *node, int side)
{
    struct map_node *top = writable(pool, node->child[side]);

    node = writable(pool, node);
    node->child[side] = top->child[!side];
    top->child[!side] = measured(node);
    return measured(top);
}

static struct map_node *balanced(struct maps_pool *pool, struct map_node *node)
{
    int side = lean(node, ABOVE) > 0;

    if (!node->child[side] || lean(node, side) < 2)
        return measured(node);
    if (lean(node->child[side], side) < 0)
        node->child[side] = lift(pool, node->child[side], !side);
    return lift(pool, node, side);
}

/* Replaces a mapping that has the same start. */
static struct map_node *with(struct maps_pool *pool, struct map_node *node, const struct map *map)
{
    if (!node)
        return copy_node(pool, &(struct map_node){.map = map, .height = 1});
    node = writable(pool, node);
    if (map->start == node->map->start) {
        node->map = map;
        return node;
    }

    int side = map->start > node->map->start;

    node->child[side] = with(pool, node->child[side], map);
    return balanced(pool, node);
}

static struct map_node *without(struct maps_pool *pool, struct map_node *node,
                                const struct map *map)
{
    if (!node)
        return NULL;
    if (node->map == map && (!node->child[BELOW] || !node->child[ABOVE]))
        return node->child[!node->child[BELOW]];

    int side = map->start >= node->map->start;

    node = writable(pool, node);
    if (node->map == map) {
        const struct map_node *next = node->child[ABOVE];

        while (next->child[BELOW])
            next = next->child[BELOW];
        map = node->map = next->map;
    }
    node->child[side] = without(pool, node->child[side], map);
    return balanced(pool, node);
}

static void add(struct maps_pool *pool, struct maps *space, const struct map *map)
{
    space->root = with(pool, space->root, spill_arena_copy(&pool->store, map, sizeof(*map)));
}

struct maps maps_new(struct maps_pool *pool)
{
    return (struct maps){.id = ++pool->last_lineage};
}

struct maps maps_fork(struct maps_pool *pool, const struct maps *parent)
{
    maps_pool_freeze(pool);
    return (struct maps){parent->root, ++pool->last_lineage};
}

void maps_remove(struct maps_pool *pool, struct maps *space, uint64_t start, uint64_t end)
{
    const struct map *old;

    while ((old = maps_next(space, start)) && old->start < end) {
        struct map head = *old, tail = *old;

        head.end = start;
        if (head.start < head.end)
            add(pool, space, &head);
        else
            space->root = without(pool, space->root, old);
        tail.start = end;
        tail.file_offset += end - old->start;
        if (tail.start < tail.end)
            add(pool, space, &tail);
        space->id = ++pool->last_lineage;
    }
}

static bool same_mapping(const struct map *one, const struct map *other)
{
    return one->start == other->start && one->end == other->end && one->dso == other->dso &&
           one->file_offset == other->file_offset && one->poke_count == other->poke_count;
}

void maps_insert(struct maps_pool *pool, struct maps *space, const struct map *map)
{
    const struct map *old = maps_find(space, map->start);

    /* mprotect() reports a mapping again, which is no reason to outdate what was found in it. */
    if (map->start >= map->end || (old && same_mapping(old, map)))
        return;
    maps_remove(pool, space, map->start, map->end);
    add(pool, space, map);
}
