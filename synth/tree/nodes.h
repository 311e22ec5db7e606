/* The nodes of a call tree: finding, adding and merging them, within the tree's limits. */
#pragma once

#include "decoder/base/table.h"
#include "synth/tree/labels.h"

/* Past these, weight goes to the deepest caller that the tree holds, so the sum stays exact. */
enum {
    CALL_TREE_DEPTH_LIMIT = 2048,
    CALL_TREE_NODE_LIMIT = 1000000,
};

struct tree_node {
    const struct tree_label *label; /* NULL at the root */
    struct tree_node *parent;
    uint64_t self, total;
    uint64_t calls;                       /* at the root, those of the whole tree */
    uint64_t self_time, total_time;       /* nanoseconds, after call_tree_keep_time() */
    struct tree_node *children, *sibling; /* by name, once the tree is gathered */
    uint32_t number;                      /* in the order that nodes were made */
    int32_t depth; /* as it was given its parent. A thread's node, or any without a parent, has 0 */
};

/* Speeds up a walk of the tree, whose nodes lie in memory in the order that they first ran. */
static inline void tree_prefetch(const struct tree_node *node)
{
    __builtin_prefetch(node->children);
    __builtin_prefetch(node->sibling);
}

/* A zeroed one is empty. */
struct tree_nodes {
    struct arena arena;
    struct table later_children; /* (parent, label): those after the first few */
    struct tree_node *spare;
    size_t count; /* of those that have a parent */
    uint32_t made;
    bool cut_short; /* a limit was reached */
};

void tree_nodes_free(struct tree_nodes *nodes);

struct tree_node *new_node(struct tree_nodes *nodes);
/* Returns the child, which had no parent. */
struct tree_node *adopt_node(struct tree_nodes *nodes, struct tree_node *parent,
                             struct tree_node *child, const struct tree_label *label);
/* Adds it if it is new. The parent stands in for a child that would be past a limit. */
struct tree_node *child_of(struct tree_nodes *nodes, struct tree_node *parent,
                           const struct tree_label *label);
/*
 * Adds another tree's weights to a node, and gives up its nodes. If they are `in_place`, at the
 * depth that they were made for, a subtree that is new there moves in one piece.
 */
void merge_nodes(struct tree_nodes *nodes, struct tree_node *into, struct tree_node *other,
                 bool in_place);
/* Sums the totals, drops what weighs nothing, and sorts the rest. No node can be added after it. */
void complete_nodes(struct tree_nodes *nodes, struct tree_node *root);
