#include "decoder/process/space.h"

enum side {
    BELOW,
    ABOVE
};

/* An AVL tree, ordered by address. */
struct mapping_node {
    const struct mapping *mapping;
    struct mapping_node *child[2];
    uint64_t epoch : 56, height : 8;
};

#define EPOCH_MASK ((UINT64_C(1) << 56) - 1)

const struct mapping *address_space_next(const struct address_space *space, uint64_t address)
{
    const struct mapping *lowest = NULL;

    for (const struct mapping_node *node = space->root; node;) {
        if (node->mapping->end <= address) {
            node = node->child[ABOVE];
            continue;
        }
        lowest = node->mapping;
        if (lowest->start <= address)
            break;
        node = node->child[BELOW];
    }
    return lowest;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_next(space, address);

    return mapping && mapping->start <= address ? mapping : NULL;
}

static struct mapping_node *copy_node(struct space_pool *pool, const struct mapping_node *node)
{
    struct mapping_node *copy = store_copy(&pool->store, node, sizeof(*node));

    copy->epoch = pool->epoch & EPOCH_MASK;
    return copy;
}

static struct mapping_node *writable(struct space_pool *pool, struct mapping_node *node)
{
    return node->epoch == pool->epoch ? node : copy_node(pool, node);
}

static int height(const struct mapping_node *node)
{
    return node ? (int)node->height : 0;
}

static int lean(const struct mapping_node *node, int side)
{
    return height(node->child[side]) - height(node->child[!side]);
}

static struct mapping_node *measured(struct mapping_node *node)
{
    node->height = (uint8_t)(1 + height(node->child[lean(node, ABOVE) > 0]));
    return node;
}

/* Makes a child the root of the subtree. */
static struct mapping_node *lift(struct space_pool *pool, struct mapping_node *node, int side)
{
    struct mapping_node *top = writable(pool, node->child[side]);

    node = writable(pool, node);
    node->child[side] = top->child[!side];
    top->child[!side] = measured(node);
    return measured(top);
}

static struct mapping_node *balanced(struct space_pool *pool, struct mapping_node *node)
{
    int side = lean(node, ABOVE) > 0;

    if (!node->child[side] || lean(node, side) < 2)
        return measured(node);
    if (lean(node->child[side], side) < 0)
        node->child[side] = lift(pool, node->child[side], !side);
    return lift(pool, node, side);
}

/* Replaces a mapping that has the same start. */
static struct mapping_node *with(struct space_pool *pool, struct mapping_node *node,
                                 const struct mapping *mapping)
{
    if (!node)
        return copy_node(pool, &(struct mapping_node){.mapping = mapping, .height = 1});
    node = writable(pool, node);
    if (mapping->start == node->mapping->start) {
        node->mapping = mapping;
        return node;
    }

    int side = mapping->start > node->mapping->start;

    node->child[side] = with(pool, node->child[side], mapping);
    return balanced(pool, node);
}

static struct mapping_node *without(struct space_pool *pool, struct mapping_node *node,
                                    const struct mapping *mapping)
{
    if (!node)
        return NULL;
    if (node->mapping == mapping && (!node->child[BELOW] || !node->child[ABOVE]))
        return node->child[!node->child[BELOW]];

    int side = mapping->start >= node->mapping->start;

    node = writable(pool, node);
    if (node->mapping == mapping) {
        const struct mapping_node *next = node->child[ABOVE];

        while (next->child[BELOW])
            next = next->child[BELOW];
        mapping = node->mapping = next->mapping;
    }
    node->child[side] = without(pool, node->child[side], mapping);
    return balanced(pool, node);
}

static void add(struct space_pool *pool, struct address_space *space, const struct mapping *mapping)
{
    space->root = with(pool, space->root, store_copy(&pool->store, mapping, sizeof(*mapping)));
}

struct address_space space_new(struct space_pool *pool)
{
    return (struct address_space){.lineage = ++pool->last_lineage};
}

struct address_space space_fork(struct space_pool *pool, const struct address_space *parent)
{
    space_pool_seal(pool);
    return (struct address_space){parent->root, ++pool->last_lineage};
}

void space_unmap(struct space_pool *pool, struct address_space *space, uint64_t start, uint64_t end)
{
    const struct mapping *old;

    while ((old = address_space_next(space, start)) && old->start < end) {
        struct mapping head = *old, tail = *old;

        head.end = start;
        if (head.start < head.end)
            add(pool, space, &head);
        else
            space->root = without(pool, space->root, old);
        tail.start = end;
        tail.file_offset += end - old->start;
        if (tail.start < tail.end)
            add(pool, space, &tail);
        space->lineage = ++pool->last_lineage;
    }
}

static bool same_mapping(const struct mapping *one, const struct mapping *other)
{
    return one->start == other->start && one->end == other->end && one->file == other->file &&
           one->file_offset == other->file_offset && one->patch_version == other->patch_version;
}

void space_map(struct space_pool *pool, struct address_space *space, const struct mapping *mapping)
{
    const struct mapping *old = address_space_find(space, mapping->start);

    /* mprotect() reports a mapping again, which is no reason to outdate what was found in it. */
    if (mapping->start >= mapping->end || (old && same_mapping(old, mapping)))
        return;
    space_unmap(pool, space, mapping->start, mapping->end);
    add(pool, space, mapping);
}
