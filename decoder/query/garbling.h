/* The two errata that spoil the bytes of a packet. `view` starts at the packet. */
#pragma once

#include "decoder/packet/frequent.h"
#include "decoder/query/cpu_errata.h"

static inline bool cyc_ends_like_ovf_begins(const struct packet *packet, struct bytes view)
{
    return packet->kind == PACKET_CYC && packet->length == 2 && view.data[1] == OPCODE_EXTENDED;
}

/* Whether it takes one byte more than `view` has to tell. */
static inline bool cyc_awaits_next_byte(const struct packet *packet, struct bytes view)
{
    return view.size == 2 && cyc_ends_like_ovf_begins(packet, view);
}

/*
 * SKD007: what reads as two CYCs in a row, neither of them full, is half a CYC and an OVF.
 * SKZ84: only reserved bits can betray a corrupt TMA.
 */
static inline enum erratum garbled_by(const struct packet *packet, struct bytes view)
{
    if (cyc_ends_like_ovf_begins(packet, view) && view.size > 2 && view.data[2] == OPCODE_OVF)
        return ERRATUM_SKD007;
    if (packet->kind == PACKET_TMA && (view.data[4] != 0 || view.data[6] > 1))
        return ERRATUM_SKZ84;
    return ERRATUM_NONE;
}

/*
 * If one of `errata` has garbled the packet, returns it, and makes the packet a PAD that covers the
 * spoilt bytes. That can be one byte more than `view` has.
 */
static inline enum erratum skip_garbled(struct packet *packet, struct bytes view, uint32_t errata)
{
    enum erratum erratum = garbled_by(packet, view);

    if (!(errata & erratum))
        return ERRATUM_NONE;
    packet->length = erratum == ERRATUM_SKD007 ? 1 : (uint8_t)(packet->length + 1);
    *packet = (struct packet){.kind = PACKET_PAD, .length = packet->length};
    return erratum;
}
