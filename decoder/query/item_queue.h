/*
 * Turns packets into items, in one pass. Many events learn their IP from a later packet, and wait
 * for it. Some conclusions can be overturned by a later packet, and while one is being checked,
 * finished items are held back, so that they can still be amended.
 */
#pragma once

#include "decoder/query/item.h"

enum {
    MAX_WAITING_EVENTS = 16,
    MAX_HELD_ITEMS = 32, /* past this, a check ends and the packets are believed */
};

enum binding {
    BINDS_TO_PSBEND,
    BINDS_TO_TIP,
    BINDS_TO_FUP,
    SHARES_FUP, /* takes the IP of a FUP that belongs to something else, if one comes next */
};

enum tracing_check {
    CHECK_NONE,
    CHECK_OVERFLOW_END,       /* only timing has followed OVF: will a FUP come? */
    CHECK_OVERFLOW_LACKS_FUP, /* none came: is tracing off, or is this SKD010? */
    CHECK_OVERFLOW_FUP,       /* one came: is tracing on, or is this APL12? */
    CHECK_PSB_FUP,            /* PSB+ says that tracing is on: is it, or is this BDM70? */
};

struct waiting_event {
    struct query_item item;
    enum binding binding;
};

struct item_queue {
    uint32_t errata;
    struct timer timer;
    uint64_t last_ip;
    bool enabled, in_psb;
    bool psb_has_ip; /* then it is `last_ip` */
    bool failed;     /* the last item is an error, and no packet may follow before a restart */

    enum tracing_check check;
    size_t overflow_index; /* in `ready`, of the overflow being checked */

    size_t waiting_count, ready_count, taken_count;
    struct waiting_event waiting[MAX_WAITING_EVENTS];
    /* One packet can release every waiting event, and add an item and an error of its own. */
    struct query_item ready[MAX_HELD_ITEMS + MAX_WAITING_EVENTS + 2];
};

/* Forgets everything. The next packet must be a PSB. */
void item_queue_restart(struct item_queue *queue, const struct timer_options *timing,
                        uint32_t errata);

/* Call these three only when item_queue_take() has nothing to give. */
void item_queue_apply(struct item_queue *queue, const struct packet *packet, uint64_t offset,
                      enum erratum repaired);
void item_queue_fail(struct item_queue *queue, enum query_error error, const struct packet *packet,
                     uint64_t offset);
/* The trace has ended: what was being checked is believed. */
void item_queue_finish(struct item_queue *queue);

bool item_queue_take(struct item_queue *queue, struct query_item *item);

/* tracing_check.c */

enum check_result {
    RESULT_APPLY,    /* the packet keeps its usual meaning */
    RESULT_ABSORBED, /* it has only served to end the overflow */
    RESULT_MISPLACED,
    RESULT_MISSING_IP,
};

/*
 * Lets the packet of `next`, which is no timing packet, end the queue's check or leave it open.
 * Amends held items and `enabled` to match.
 */
enum check_result run_tracing_check(struct item_queue *queue, const struct query_item *next);
