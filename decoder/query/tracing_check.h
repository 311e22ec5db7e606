/*
 * Finds out whether tracing is on after an OVF or a PSB+. Four errata make the packets there
 * misstate it, and only later packets show the truth. While such a check is open, the item queue
 * holds its items back so that they can be corrected.
 */
#pragma once

#include "decoder/query/item.h"

/* Why it is in doubt whether tracing is on. */
enum tracing_check {
    CHECK_NONE,
    CHECK_AFTER_OVF, /* the FUP after an OVF may still come */
    CHECK_SKD010,    /* it did not come, but may have been dropped */
    CHECK_APL12,     /* it came, but may be spurious */
    CHECK_BDM70,     /* a PSB+ had a FUP while tracing seemed to be off */
};

struct tracing_state {
    uint32_t errata; /* those to work around: enum erratum */
    bool enabled;    /* PacketEn: tracing is on */
    bool in_psb;     /* between PSB and PSBEND */
    bool psb_has_ip; /* the PSB+ had a FUP, which says that tracing is on */
    enum tracing_check check;
    size_t overflow_index; /* among the held items, of the overflow being checked */
};

struct held_items {
    struct query_item *items;
    size_t count;
};

enum packet_verdict {
    VERDICT_DECODE,     /* decode the packet as usual */
    VERDICT_CONSUMED,   /* a FUP, TIP or TIP.PGD that only told how the overflow ended */
    VERDICT_MISPLACED,  /* QUERY_MISPLACED */
    VERDICT_MISSING_IP, /* QUERY_MISSING_IP */
};

/*
 * Shows the open check the next packet, before that is decoded. It may close the check, correct
 * the held items and `state->enabled`, but adds no item.
 */
enum packet_verdict tracing_check_apply(struct tracing_state *state, struct held_items held,
                                        const struct query_item *item);
