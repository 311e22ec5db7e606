/*
 * Whether tracing is on after an overflow or a PSB+. The packets there should tell, but several
 * errata make them lie, and then only the packets that follow give it away.
 */
#pragma once

#include "decoder/query/binder.h"

enum verdict {
    VERDICT_APPLY,    /* the packet keeps its usual meaning */
    VERDICT_ABSORBED, /* it has only served to end the overflow */
    VERDICT_MISPLACED,
    VERDICT_MISSING_IP,
};

/*
 * Lets the packet of `next`, which is no timing packet, settle the binder's doubt or leave it open.
 * Amends held items and `enabled` to match.
 */
enum verdict doubt_weigh(struct binder *binder, const struct query_item *next);
