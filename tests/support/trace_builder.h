/* The bytes of one trace, written a packet at a time. A zeroed builder is empty. */
#pragma once

#include "decoder/base/vector.h"
#include "decoder/packet/packet.h"

struct trace_builder {
    VECTOR(uint8_t) bytes;
    enum packet_context context;
    uint64_t last_ip;
};

/* False if no encoding holds the packet's fields. */
bool trace_put(struct trace_builder *trace, struct packet packet);
/* A TIP, TIP.PGE, TIP.PGD or FUP, as short as the last IP allows. */
void trace_put_ip(struct trace_builder *trace, enum packet_kind kind, uint64_t ip);
void trace_put_bytes(struct trace_builder *trace, struct bytes bytes);
/* The bytes from an offset to the end. */
struct bytes trace_since(const struct trace_builder *trace, size_t offset);
