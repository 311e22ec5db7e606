/* The items of a PEBS record, numbered within their blocks as in Intel's manual. */
#pragma once

#include "decoder/flow/step.h"

enum pebs_item {
    /* PEBS_REGISTERS */
    PEBS_RFLAGS = 0,
    PEBS_RIP = 1,
    PEBS_RAX = 2,
    /* PEBS_BASIC */
    PEBS_IP = 0,
    PEBS_COUNTERS = 1,
    PEBS_TSC = 2,
    /* PEBS_MEMORY */
    PEBS_ADDRESS = 0,
    PEBS_ACCESS = 1,
    PEBS_LATENCY = 2,
    PEBS_TSX = 3,
};

static inline bool pebs_has(const struct pebs_record *record, enum pebs_block block, unsigned item)
{
    return record->present[block] >> item & 1;
}

static inline uint64_t pebs_item_or(const struct pebs_record *record, enum pebs_block block,
                                    unsigned item, uint64_t otherwise)
{
    return pebs_has(record, block, item) ? record->items[block][item] : otherwise;
}
