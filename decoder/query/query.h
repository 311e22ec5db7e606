/*
 * The query decoder: TNT bits, indirect targets, events and time from packets alone. It is
 * fed the buffers of one trace in turn, and gives items in the order of the packets that complete
 * them. A processor may defer a TIP, so a target can come after TNT bits that followed it.
 */
#pragma once

#include "decoder/query/item.h"

struct query_options {
    struct timer_options timing;
    uint32_t errata; /* those to work around: enum erratum */
};

struct query;

/* Decoding starts at the first PSB, since only there is the state known without earlier packets. */
struct query *query_new(const struct query_options *options);
void query_free(struct query *query);

/*
 * Supplies the next buffer, which starts at `offset` in the trace and must stay in place until
 * query_next() returns NULL. A packet may straddle buffers.
 */
void query_feed(struct query *query, struct bytes buffer, uint64_t offset);
/*
 * Marks the end of the trace, or a gap in it. Call query_next() until it returns NULL; a buffer
 * fed after that is decoded from its first PSB.
 */
void query_finish(struct query *query);

/* NULL when the decoder needs another buffer, or is at the end. An item lasts until the next call.
 */
const struct query_item *query_next(struct query *query);

/*
 * These restart decoding at a PSB of the current buffer: the first at or after a trace offset, the
 * one at it, or the last that starts before it. If there is none they return false and change
 * nothing.
 */
bool query_sync_forward(struct query *query, uint64_t offset);
bool query_sync_at(struct query *query, uint64_t offset);
bool query_sync_backward(struct query *query, uint64_t offset);

/* The trace offset of the next packet. */
uint64_t query_offset(const struct query *query);
