/*
 * Reads the packets of one buffer in order. This is how a decoder looks ahead: an iterator is a
 * value of its own, so the decoder's position and state stay as they were.
 */
#pragma once

#include "decoder/packet/packet.h"

struct packet_iterator {
    const uint8_t *at, *end; /* the bytes that are still to be read */
    enum packet_context context;
    struct packet packet; /* the one read last, which ends at `at` */
};

/* `offset` is that of a packet, or the size of the data. */
static inline struct packet_iterator packets_from(struct bytes data, size_t offset,
                                                  enum packet_context context)
{
    return (struct packet_iterator){
        .at = data.data + offset, .end = data.data + data.size, .context = context};
}

/* False, with nothing changed, at the end of the data or at bytes that are no whole packet. */
static inline bool packet_next(struct packet_iterator *packets)
{
    if (packet_read(packets->at, packets->end, &packets->context, &packets->packet) != PACKET_OK)
        return false;
    packets->at += packets->packet.length;
    return true;
}

/* Reads up to the next packet whose kind is in the set. False if packet_next() fails first. */
static inline bool packet_find(struct packet_iterator *packets, uint64_t kinds)
{
    while (packet_next(packets))
        if (packet_is_in(packets->packet.kind, kinds))
            return true;
    return false;
}
