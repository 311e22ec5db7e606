#include "synth/tree/held_runs.h"

#include "decoder/base/radix_sort.h"

enum {
    DISPLACED_LIMIT = 1 << 16,
    LEAST_WORTH_SORTING = 1 << 10,
};

void held_runs_free(struct held_runs *held)
{
    free(held->slots);
    VECTOR_FREE(held->used);
    VECTOR_FREE(held->displaced);
}

/* Also counts the calls that the piece begins, if there is one. */
static struct tree_node *node_of_call(struct held_runs *held, const struct held_run *slot,
                                      const struct code_piece *piece,
                                      const struct inlined_call *call)
{
    if (!call)
        return slot->host;

    struct tree_node *parent = node_of_call(held, slot, piece, call->caller);
    struct tree_node *node = child_of(
        held->nodes, parent, label_of_function(held->labels, call->function, slot->address));

    if (piece && node != parent && piece_begins_call(piece, call))
        node->calls += slot->count;
    return node;
}

struct tree_node *node_of_site(struct held_runs *held, struct tree_node *host,
                               const struct frame *frame, const struct inlined_call *call)
{
    return node_of_call(held, &(struct held_run){host, .address = frame->region.start}, NULL, call);
}

static void share_out(struct held_runs *held, const struct held_run *slot)
{
    const struct inlined_run *run = slot->run;
    uint64_t done = 0, weight = 0, time = 0;

    for (const struct code_piece *piece = run->pieces; piece < run->pieces + run->piece_count;
         piece++) {
        struct tree_node *node = node_of_call(held, slot, piece, piece->call);
        uint64_t weight_before = weight, time_before = time;

        done += piece->instructions;
        weight = part_of_run(run, slot->weight, done, 0);
        time = part_of_run(run, slot->time, done, 0);
        if (piece->call ? is_function_selected(held->labels, piece->call->function)
                        : slot->order & 1) {
            node->self += weight - weight_before;
            node->self_time += time - time_before;
        }
    }
}

/* Most nodes have left the caches by now, so the runs of each host are taken together. */
static void share_out_displaced(struct held_runs *held)
{
    if (held->displaced.count >= LEAST_WORTH_SORTING)
        VECTOR_SORT_BY(held->displaced, order);
    VECTOR_EACH (each, held->displaced)
        share_out(held, each);
    held->displaced.count = 0;
}

void held_runs_share_out(struct held_runs *held)
{
    VECTOR_EACH (slot, held->used) {
        VECTOR_PUSH(held->displaced, **slot);
        (*slot)->host = NULL;
    }
    share_out_displaced(held);
    held->used.count = 0;
}

struct held_run *hold_run(struct held_runs *held, size_t index, struct tree_node *host,
                          const struct frame *top, const struct inlined_run *run)
{
    if (!held->slots)
        held->slots = allocate_resident((size_t)1 << HELD_RUN_BITS, sizeof(*held->slots));

    struct held_run *slot = &held->slots[index];

    if (held->displaced.count == DISPLACED_LIMIT)
        share_out_displaced(held);
    if (slot->host)
        VECTOR_PUSH(held->displaced, *slot);
    else
        VECTOR_PUSH(held->used, slot);
    *slot = (struct held_run){
        host, run, node_of_site(held, host, top, run->last), .address = top->region.start,
        .order = (uint64_t)host->number * 2 + is_function_selected(held->labels, top->function)};
    return slot;
}
