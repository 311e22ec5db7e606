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

/* The `data` of an inlined call. */
struct known_call {
    const struct tree_label *label;
    struct tree_node *node; /* as it was found last */
    uint32_t host;          /* the `number` of its host's node then */
    bool is_own;            /* `node` is not a caller's that stands in for it, past a limit */
};

/* `address` is in the host's code. */
static const struct known_call *find_call(struct held_runs *held, struct tree_node *host,
                                          uint64_t address, struct inlined_call *call)
{
    struct known_call *known = call->data;

    if (known && known->host == host->number)
        return known;

    struct tree_node *parent =
        call->caller ? find_call(held, host, address, call->caller)->node : host;

    if (!known) {
        known = call->data = ARENA_NEW(&held->labels->arena, struct known_call);
        known->label = label_of_function(held->labels, call->function, address);
    }
    known->node = child_of(held->nodes, parent, known->label);
    known->host = host->number;
    known->is_own = known->node != parent;
    return known;
}

struct tree_node *node_of_site(struct held_runs *held, struct tree_node *host, uint64_t address,
                               struct inlined_call *call)
{
    return call ? find_call(held, host, address, call)->node : host;
}

static void count_calls(struct held_runs *held, const struct held_run *slot,
                        const struct code_piece *piece)
{
    for (struct inlined_call *call = piece->call; call; call = call->caller) {
        const struct known_call *known = piece_begins_call(piece, call)
                                             ? find_call(held, slot->host, slot->address, call)
                                             : NULL;

        if (known && known->is_own)
            known->node->calls += slot->count;
    }
}

static void share_out(struct held_runs *held, const struct held_run *slot)
{
    const struct inlined_run *run = slot->run;
    uint64_t done = 0, weight = 0, time = 0;

    for (const struct code_piece *piece = run->pieces; piece < run->pieces + run->piece_count;
         piece++) {
        struct tree_node *node = node_of_site(held, slot->host, slot->address, piece->call);
        uint64_t weight_before = weight, time_before = time;

        count_calls(held, slot, piece);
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

static void displace(struct held_runs *held, const struct held_run *slot)
{
    if (held->displaced.count == DISPLACED_LIMIT)
        share_out_displaced(held);
    VECTOR_PUSH(held->displaced, *slot);
}

void held_runs_share_out(struct held_runs *held)
{
    VECTOR_EACH (slot, held->used) {
        displace(held, *slot);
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

    if (slot->host)
        displace(held, slot);
    else
        VECTOR_PUSH(held->used, slot);
    *slot = (struct held_run){host, run, node_of_site(held, host, top->region.start, run->last),
                              .address = top->region.start,
                              .order = (uint64_t)host->number * 2 +
                                       is_function_selected(held->labels, top->function)};
    return slot;
}
