/*
 * How an erratum shows in the packets alone, for both decoders. Each repairs its own state: the
 * flow decoder looks ahead, and the query decoder holds its items back.
 */
#pragma once

#include "decoder/errata/errata.h"
#include "decoder/packet/frequent.h"

/* Here and below, `view` starts at the packet. */
static inline bool cyc_ends_like_ovf_begins(const struct packet *packet, struct bytes view)
{
    return packet->kind == PACKET_CYC && packet->length == 2 && view.data[1] == OPCODE_EXTENDED;
}

/* Whether `view` ends one byte too soon to tell if this CYC hides an OVF. */
static inline bool cyc_awaits_next_byte(const struct packet *packet, struct bytes view)
{
    return view.size == 2 && cyc_ends_like_ovf_begins(packet, view);
}

/*
 * SKD007: the first byte of a CYC and then an OVF (02 f3) read as a CYC that ends in 02, and
 * another that starts with f3.
 * SKZ84: a corrupt TMA shows only by having reserved bits set.
 */
static inline enum erratum corrupted_by(const struct packet *packet, struct bytes view)
{
    if (cyc_ends_like_ovf_begins(packet, view) && view.size > 2 && view.data[2] == OPCODE_OVF)
        return ERRATUM_SKD007;
    if (packet->kind == PACKET_TMA && (view.data[4] != 0 || view.data[6] > 1))
        return ERRATUM_SKZ84;
    return ERRATUM_NONE;
}

/*
 * If one of `errata` has corrupted the packet, returns it, and makes the packet a PAD that covers
 * the bad bytes. That can be one byte more than `view` has.
 */
static inline enum erratum skip_corrupted(struct packet *packet, struct bytes view, uint32_t errata)
{
    enum erratum erratum = corrupted_by(packet, view);

    if (!(errata & erratum))
        return ERRATUM_NONE;
    packet->length = erratum == ERRATUM_SKD007 ? 1 : (uint8_t)(packet->length + 1);
    *packet = (struct packet){.kind = PACKET_PAD, .length = packet->length};
    return erratum;
}

/*
 * OVF should be followed by a FUP, or by TIP.PGE if tracing is off. Returns the one of `errata`
 * that can put a wrong packet of this kind there. A FUP is wrong only if tracing proves to be off.
 */
static inline enum erratum erratum_after_overflow(enum packet_kind kind, uint32_t errata)
{
    if ((kind == PACKET_TIP || kind == PACKET_TIP_PGD) && errata & ERRATUM_SKD010)
        return ERRATUM_SKD010;
    if (kind == PACKET_TIP_PGD && errata & ERRATUM_APL11)
        return ERRATUM_APL11;
    return kind == PACKET_FUP && errata & ERRATUM_APL12 ? ERRATUM_APL12 : ERRATUM_NONE;
}

/*
 * APL12: the first of these packets after the FUP tells whether tracing was on. So does a PSB+,
 * by whether it has a FUP of its own.
 */
#define SIGNS_OF_TRACING_ON                                                                        \
    (PACKET_BIT(TNT) | PACKET_BIT(TIP) | PACKET_BIT(TIP_PGD) | PACKET_BIT(OVF))
#define SIGNS_OF_TRACING_OFF (PACKET_BIT(TIP_PGE) | PACKET_BIT(TRACESTOP))
