/*
 * Whether tracing is on after an overflow or a PSB+. The packets there should tell, but several
 * errata make them lie, and then only the packets that follow give it away.
 */
#pragma once

#include "decoder/query/item_queue.h"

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
