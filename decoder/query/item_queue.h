/*
 * Turns packets into items, in one pass. Most event packets have no IP of their own. They "bind",
 * as Intel's manual says, to a later FUP or TIP that has it, and wait here for that packet.
 * Finished items can be taken at once, unless a check of tracing_check.h may still correct them.
 */
#pragma once

#include "decoder/query/tracing_check.h"

enum {
    MAX_WAITING_EVENTS = 16,
    MAX_HELD_ITEMS = 32, /* with this many, a check gives up and leaves the items as they are */
};

/* The packet that an event waits for. */
enum binding {
    BINDS_TO_PSBEND, /* status in a PSB+, whose FUP and TSC may come after it */
    BINDS_TO_TIP,    /* or to a TIP.PGE or TIP.PGD */
    BINDS_TO_FUP,
    SHARES_FUP, /* a CFE or EVD, which takes the IP of another event's FUP if one comes next */
};

struct waiting_event {
    struct query_item item;
    enum binding binding;
};

struct item_queue {
    struct timer timer;
    struct tracing_state tracing;
    uint64_t last_ip; /* for IP compression */
    bool failed;      /* the last item is an error, and no packet may follow before a restart */

    size_t waiting_count, ready_count, taken_count;
    /* The arrays come last, because a restart clears only the fields above. */
    struct waiting_event waiting[MAX_WAITING_EVENTS];
    /* One packet can complete every waiting event, and add an item and an error of its own. */
    struct query_item ready[MAX_HELD_ITEMS + MAX_WAITING_EVENTS + 2];
};

/* Forgets everything. The next packet must be a PSB. */
void item_queue_restart(struct item_queue *queue, const struct timer_options *timing,
                        uint32_t errata);

/*
 * Call the next three only when item_queue_take() has nothing to give, or `ready` may overflow.
 * `erratum` is the one whose workaround uncovered the packet, if any.
 */
void item_queue_apply(struct item_queue *queue, const struct packet *packet, uint64_t offset,
                      enum erratum erratum);
/* Adds an error for bytes that could not be read as a packet. */
void item_queue_fail(struct item_queue *queue, enum query_error error, const struct packet *packet,
                     uint64_t offset);
/* Ends the trace. No packet can correct the held items now, so they can be taken. */
void item_queue_finish(struct item_queue *queue);

/* NULL if it takes more packets to finish an item. The item lasts until the queue next changes. */
static inline const struct query_item *item_queue_take(struct item_queue *queue)
{
    if (queue->tracing.check != CHECK_NONE || queue->ready_count == 0)
        return NULL;

    const struct query_item *item = &queue->ready[queue->taken_count];

    if (++queue->taken_count == queue->ready_count)
        queue->taken_count = queue->ready_count = 0;
    return item;
}
