#include "synth/tree/nodes.h"

#include <string.h>

enum {
    /* Few nodes have more children, and a table of all nodes would be larger than the tree. */
    LISTED_CHILDREN = 6,
};

typedef VECTOR(struct tree_node *) node_list;

void tree_nodes_free(struct tree_nodes *nodes)
{
    table_free(&nodes->later_children);
    arena_free(&nodes->arena);
}

struct tree_node *new_node(struct tree_nodes *nodes)
{
    struct tree_node *node = nodes->spare;

    if (node)
        nodes->spare = node->sibling;
    else
        node = ARENA_NEW(&nodes->arena, struct tree_node);
    *node = (struct tree_node){.number = nodes->made++};
    return node;
}

struct tree_node *adopt_node(struct tree_nodes *nodes, struct tree_node *parent,
                             struct tree_node *child, const struct tree_label *label)
{
    struct tree_node **link = &parent->children;
    unsigned position = 0;

    for (; *link && position < LISTED_CHILDREN; position++)
        link = &(*link)->sibling;
    child->label = label;
    child->parent = parent;
    child->depth = parent->depth + 1;
    child->sibling = *link;
    *link = child;
    nodes->count++;
    if (position == LISTED_CHILDREN)
        table_put(&nodes->later_children, (uintptr_t)parent, (uintptr_t)label, child);
    return child;
}

static struct tree_node *known_child(const struct tree_nodes *nodes, const struct tree_node *parent,
                                     const struct tree_label *label)
{
    struct tree_node *child = parent->children;

    for (unsigned position = 0; child && child->label != label; child = child->sibling)
        if (++position == LISTED_CHILDREN)
            return table_get(&nodes->later_children, (uintptr_t)parent, (uintptr_t)label);
    return child;
}

struct tree_node *child_of(struct tree_nodes *nodes, struct tree_node *parent,
                           const struct tree_label *label)
{
    if (parent->depth < CALL_TREE_DEPTH_LIMIT) {
        struct tree_node *child = known_child(nodes, parent, label);

        if (child)
            return child;
        if (nodes->count < CALL_TREE_NODE_LIMIT || parent->depth < 0)
            return adopt_node(nodes, parent, new_node(nodes), label);
    }
    nodes->cut_short = true;
    return parent;
}

void merge_nodes(struct tree_nodes *nodes, struct tree_node *into, struct tree_node *other,
                 bool in_place)
{
    into->self += other->self;
    into->self_time += other->self_time;
    into->calls += into->label == other->label ? other->calls : 0;
    for (struct tree_node *child = other->children, *next; child; child = next) {
        next = child->sibling;
        nodes->count--;
        table_remove(&nodes->later_children, (uintptr_t)other, (uintptr_t)child->label);
        if (in_place && !known_child(nodes, into, child->label))
            adopt_node(nodes, into, child, child->label);
        else
            merge_nodes(nodes, child_of(nodes, into, child->label), child, in_place);
    }
    other->parent = NULL;
    other->sibling = nodes->spare;
    nodes->spare = other;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct tree_node *const *)left)->label->name,
                  (*(struct tree_node *const *)right)->label->name);
}

/* Returns the calls of the node and of all that is kept under it. */
static uint64_t complete_node(struct tree_node *node, node_list *sorting)
{
    uint64_t calls = node->calls;

    tree_prefetch(node);
    node->total = node->self;
    node->total_time = node->self_time;
    for (struct tree_node *child = node->children; child; child = child->sibling) {
        calls += complete_node(child, sorting);
        node->total += child->total;
        node->total_time += child->total_time;
    }
    for (struct tree_node *child = node->children; child; child = child->sibling)
        if (child->total || child->total_time)
            VECTOR_PUSH(*sorting, child);
    if (sorting->count > 1)
        VECTOR_SORT(*sorting, by_name);
    node->children = NULL;
    while (sorting->count) {
        struct tree_node *child = sorting->items[--sorting->count];

        child->sibling = node->children;
        node->children = child;
    }
    return node->total || node->total_time ? calls : 0;
}

void complete_nodes(struct tree_nodes *nodes, struct tree_node *root)
{
    node_list sorting = {0};

    table_free(&nodes->later_children);
    root->calls = complete_node(root, &sorting);
    VECTOR_FREE(sorting);
}
