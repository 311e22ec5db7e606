#include "decoder/symbols/symbol_tree.h"

#include "decoder/base/bytes.h"

enum {
    LEFT,
    RIGHT
};

static struct symbol *symbol_of(const struct symbol_tree *tree, uint32_t node)
{
    return node ? &tree->symbols.items[node - 1] : NULL;
}

static uint32_t node_of(const struct symbol_tree *tree, const struct symbol *symbol)
{
    return (uint32_t)(symbol - tree->symbols.items) + 1;
}

/* Loads both children before `side` is known, so the load overlaps with that of the symbol. */
static uint32_t child_of(const struct symbol_tree *tree, uint32_t node, int side)
{
    return (uint32_t)(load_u64(tree->links.items[node].child) >> 32 * side);
}

static int side_of(const struct symbol_links *links, uint32_t node)
{
    return links[links[node].parent].child[RIGHT] == node;
}

static uint32_t leftmost(const struct symbol_links *links, uint32_t node)
{
    while (node && links[node].child[LEFT])
        node = links[node].child[LEFT];
    return node;
}

/* Hangs `node`, which may be 0, below `parent`, or makes it the root. */
static void attach(struct symbol_tree *tree, uint32_t parent, int side, uint32_t node)
{
    *(parent ? &tree->links.items[parent].child[side] : &tree->root) = node;
    if (node)
        tree->links.items[node].parent = parent;
}

static void replace_node(struct symbol_tree *tree, uint32_t old, uint32_t node)
{
    attach(tree, tree->links.items[old].parent, side_of(tree->links.items, old), node);
}

/* Rotates a node above its parent, and swaps their colours. */
static void rotate_up(struct symbol_tree *tree, uint32_t node)
{
    struct symbol_links *links = tree->links.items;
    uint32_t parent = links[node].parent;
    int side = side_of(links, node);
    bool red = links[node].red;

    replace_node(tree, parent, node);
    attach(tree, parent, side, links[node].child[!side]);
    attach(tree, node, !side, parent);
    links[node].red = links[parent].red;
    links[parent].red = red;
}

static void rebalance_after_insertion(struct symbol_tree *tree, uint32_t node)
{
    struct symbol_links *links = tree->links.items;

    while (links[links[node].parent].red) {
        uint32_t parent = links[node].parent, grandparent = links[parent].parent;
        uint32_t uncle = links[grandparent].child[!side_of(links, parent)];

        if (!links[uncle].red) {
            if (side_of(links, node) != side_of(links, parent)) {
                rotate_up(tree, node);
                parent = node;
            }
            rotate_up(tree, parent);
            break;
        }
        links[parent].red = links[uncle].red = false;
        links[grandparent].red = true;
        node = grandparent;
    }
    links[tree->root].red = false;
}

void symbol_tree_add(struct symbol_tree *tree, const struct symbol *symbol)
{
    uint32_t parent = 0;
    int side = LEFT;

    if (!tree->links.count)
        VECTOR_PUSH(tree->links, (struct symbol_links){0});
    VECTOR_PUSH(tree->symbols, *symbol);
    VECTOR_LAST(tree->symbols).names = tree->names;
    VECTOR_PUSH(tree->links, (struct symbol_links){.red = true});
    for (uint32_t node = tree->root; node; node = child_of(tree, node, side)) {
        parent = node;
        side = symbol->start >= symbol_of(tree, node)->start;
    }
    attach(tree, parent, side, (uint32_t)tree->symbols.count);
    rebalance_after_insertion(tree, (uint32_t)tree->symbols.count);
}

void symbol_tree_add_at(struct symbol_tree *tree, struct symbol symbol, uint64_t offset)
{
    symbol.end += offset - symbol.start;
    symbol.start = offset;
    symbol_tree_add(tree, &symbol);
}

/* Mends the tree when one side of `parent` has lost a black node. */
static void rebalance_after_removal(struct symbol_tree *tree, uint32_t parent, int side)
{
    struct symbol_links *links = tree->links.items;
    uint32_t node = parent ? links[parent].child[side] : tree->root;

    while (parent && !links[node].red) {
        if (links[links[parent].child[!side]].red)
            rotate_up(tree, links[parent].child[!side]);

        uint32_t sibling = links[parent].child[!side];
        uint32_t near = links[sibling].child[side], far = links[sibling].child[!side];

        if (links[far].red || links[near].red) {
            if (!links[far].red) {
                rotate_up(tree, near);
                far = sibling;
                sibling = near;
            }
            rotate_up(tree, sibling);
            node = far;
            break;
        }
        links[sibling].red = true;
        node = parent;
        side = side_of(links, node);
        parent = links[node].parent;
    }
    links[node].red = false;
}

void symbol_tree_remove(struct symbol_tree *tree, const struct symbol *symbol)
{
    struct symbol_links *links = tree->links.items;
    uint32_t node = node_of(tree, symbol);
    /* A node with two children is replaced by the next, which has no left child. */
    uint32_t spliced = links[node].child[LEFT] && links[node].child[RIGHT]
                           ? leftmost(links, links[node].child[RIGHT])
                           : node;
    uint32_t parent = links[spliced].parent;
    int side = side_of(links, spliced);
    bool was_red = links[spliced].red;

    replace_node(tree, spliced, links[spliced].child[!links[spliced].child[LEFT]]);
    if (spliced != node) {
        replace_node(tree, node, spliced);
        attach(tree, spliced, LEFT, links[node].child[LEFT]);
        attach(tree, spliced, RIGHT, links[node].child[RIGHT]);
        links[spliced].red = links[node].red;
        if (parent == node)
            parent = spliced;
    }
    if (!was_red)
        rebalance_after_removal(tree, parent, side);
}

/* Appends a subtree in order, and returns the new number of its root. */
static uint32_t copy_subtree(struct symbol_tree *copy, const struct symbol_tree *tree,
                             uint32_t node)
{
    if (!node)
        return 0;

    const struct symbol_links *links = &tree->links.items[node];
    uint32_t left = copy_subtree(copy, tree, links->child[LEFT]);

    VECTOR_PUSH(copy->symbols, *symbol_of(tree, node));
    VECTOR_PUSH(copy->links, (struct symbol_links){.red = links->red});
    node = (uint32_t)copy->symbols.count;
    attach(copy, node, LEFT, left);
    attach(copy, node, RIGHT, copy_subtree(copy, tree, links->child[RIGHT]));
    return node;
}

void symbol_tree_compact(struct symbol_tree *tree)
{
    struct symbol_tree copy = {.names = tree->names, .arena = tree->arena};

    tree->arena = (struct arena){0};
    if (tree->root) {
        VECTOR_RESERVE(copy.symbols, tree->symbols.count);
        VECTOR_RESERVE(copy.links, tree->links.count);
        VECTOR_PUSH(copy.links, (struct symbol_links){0});
        copy.root = copy_subtree(&copy, tree, tree->root);
    }
    symbol_tree_free(tree);
    *tree = copy;
}

void symbol_tree_free(struct symbol_tree *tree)
{
    VECTOR_FREE(tree->symbols);
    VECTOR_FREE(tree->links);
    arena_free(&tree->arena);
    tree->root = 0;
}

struct symbol *symbol_tree_find(const struct symbol_tree *tree, uint64_t offset)
{
    for (uint32_t node = tree->root; node;) {
        struct symbol *symbol = symbol_of(tree, node);

        /* Which way the search goes cannot be predicted, so nothing may branch on it. */
        if ((offset == symbol->start) | ((offset > symbol->start) & (offset < symbol->end)))
            return symbol;
        node = child_of(tree, node, offset > symbol->start);
    }
    return NULL;
}

struct symbol *symbol_tree_next(const struct symbol_tree *tree, const struct symbol *symbol)
{
    const struct symbol_links *links = tree->links.items;

    if (!symbol)
        return symbol_of(tree, leftmost(links, tree->root));

    uint32_t node = node_of(tree, symbol);

    if (links[node].child[RIGHT])
        return symbol_of(tree, leftmost(links, links[node].child[RIGHT]));
    while (side_of(links, node) == RIGHT)
        node = links[node].parent;
    return symbol_of(tree, links[node].parent);
}
