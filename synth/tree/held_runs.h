/*
 * Inside a call tree: the weight of inlined functions. Whole runs of code are counted for each node
 * that runs them, and shared out among the nodes under it some time after their slot is needed.
 */
#pragma once

#include "synth/frames/inlined_code.h"
#include "synth/tree/nodes.h"

enum {
    HELD_RUN_BITS = 16,
};

struct held_run {
    struct tree_node *host;
    const struct inlined_run *run;
    struct tree_node *site; /* that of the inlined call in which the run ends, or the host */
    uint64_t count, weight, time;
    uint64_t address; /* in the host's code */
    uint64_t order;   /* twice the host's number, plus 1 if its function is selected */
};

/* Zero all but the first two to start. */
struct held_runs {
    struct tree_nodes *nodes;
    struct tree_labels *labels;
    struct held_run *slots; /* NULL until there is inlined code */
    VECTOR(struct held_run *) used;
    VECTOR(struct held_run) displaced; /* from their slots, and not shared out yet */
};

void held_runs_free(struct held_runs *held);

/* The node of an inlined call, or of NULL, in a function that has `host` and code at `address`. */
struct tree_node *node_of_site(struct held_runs *held, struct tree_node *host, uint64_t address,
                               struct inlined_call *call);
/* Before any node moves. */
void held_runs_share_out(struct held_runs *held);

struct held_run *hold_run(struct held_runs *held, size_t index, struct tree_node *host,
                          const struct frame *top, const struct inlined_run *run);

ALWAYS_INLINE struct held_run *held_run_of(struct held_runs *held, struct tree_node *host,
                                           const struct frame *top, const struct inlined_run *run)
{
    /* Not by address: time is rounded whenever a slot is shared out, and must come out the same. */
    size_t index = (host->number * 0x2545f491U + run->number) * 0x9e3779b1U >> (32 - HELD_RUN_BITS);

    if (UNLIKELY(!held->slots || held->slots[index].host != host || held->slots[index].run != run))
        return hold_run(held, index, host, top, run);
    return &held->slots[index];
}
