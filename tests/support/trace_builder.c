#include "tests/support/trace_builder.h"

bool trace_put(struct trace_builder *trace, struct packet packet)
{
    uint8_t encoded[PACKET_MAX_LENGTH];
    size_t length = packet_write(encoded, &trace->context, &packet);
    bool has_address = packet.kind >= PACKET_TIP && packet.kind <= PACKET_FUP;

    trace_put_bytes(trace, (struct bytes){encoded, length});
    if (packet.kind == PACKET_PSB)
        trace->last_ip = 0;
    else if (has_address && packet.detail != IP_SUPPRESSED)
        trace->last_ip = packet_expand_ip(&packet, trace->last_ip);
    return length != 0;
}

void trace_put_ip(struct trace_builder *trace, enum packet_kind kind, uint64_t ip)
{
    trace_put(trace, packet_compress_ip(kind, ip, trace->last_ip));
}

void trace_put_bytes(struct trace_builder *trace, struct bytes bytes)
{
    VECTOR_RESERVE(trace->bytes, bytes.size + 1);
    memcpy(trace->bytes.items + trace->bytes.count, bytes.data, bytes.size);
    trace->bytes.count += bytes.size;
}

struct bytes trace_since(const struct trace_builder *trace, size_t offset)
{
    if (offset >= trace->bytes.count)
        return (struct bytes){(const uint8_t *)"", 0};
    return (struct bytes){trace->bytes.items + offset, trace->bytes.count - offset};
}
