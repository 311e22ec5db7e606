/* The query decoder's items as text. */
#pragma once

#include "decoder/query/item.h"
#include "output/text/text.h"

/* The most bytes that a line may have before its item. */
#define QUERY_PREFIX_LIMIT 64

enum query_time_format {
    QUERY_ELAPSED, /* until the first TSC, timing packets can only say how much has passed */
    QUERY_TICKS,
    QUERY_SECONDS,
};

/* What a line has before its item. Most differ from the one before only in their last digits. */
struct query_prefix {
    const char *label; /* of the CPU or thread; the rest starts as zero */
    struct text text;  /* the caller frees it */
    size_t offset_end; /* in the text */
    uint64_t offset, time;
    enum query_time_format format;
};

/* Begins a line. `time` is in nanoseconds for QUERY_SECONDS, and otherwise in ticks. */
void query_prefix_text(struct text *text, struct query_prefix *prefix, uint64_t offset,
                       uint64_t time, enum query_time_format format);

/*
 * Ends the line that begins at `start` with, say, "async_branch from=0x401000 ip=0x402000". A TNT
 * makes a line for each bit, and they all begin like the first.
 */
void query_item_text(struct text *text, size_t start, const struct query_item *item);
