/*
 * The query decoder: TNT bits, indirect targets, events and time from packets alone. It is
 * fed the buffers of one trace in turn, and gives items in the order of the packets that complete
 * them. A processor may defer a TIP, so a target can come after TNT bits that followed it.
 */
#pragma once

#include "decoder/query/item.h"

struct query_options {
    struct timer_options timing;
    uint32_t errata; /* those to work around */
};

struct query;

/* It starts at the first PSB that it is fed. */
struct query *query_new(const struct query_options *options);
void query_free(struct query *query);

/*
 * Gives it the next buffer, which starts at `offset` in the trace and must stay in place until
 * query_next() returns false. A packet may straddle buffers.
 */
void query_feed(struct query *query, struct bytes buffer, uint64_t offset);
/*
 * Says that nothing joins on to what was fed. Once drained, it starts afresh with the next buffer.
 */
void query_finish(struct query *query);

/* False when it needs another buffer, or has finished. */
bool query_next(struct query *query, struct query_item *item);

/*
 * These start afresh at a PSB of the current buffer: the first at or after a trace offset, the one
 * at it, or the last that starts before it. If there is none they return false and change nothing.
 */
bool query_sync_forward(struct query *query, uint64_t offset);
bool query_sync_at(struct query *query, uint64_t offset);
bool query_sync_backward(struct query *query, uint64_t offset);

/* Where the next packet starts. */
uint64_t query_offset(const struct query *query);
