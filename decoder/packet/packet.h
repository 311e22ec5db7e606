/*
 * The packets of Intel Processor Trace, read from bytes and written to them. packets.def lists
 * them. They are defined under "Packet Definitions", in the chapter "Intel Processor Trace" of
 * volume 3 of Intel's Software Developer's Manual.
 */
#pragma once

#include "decoder/base/bytes.h"

#include <stdbool.h>

enum packet_kind {
#define PACKET(constant, ...) PACKET_##constant,
#include "decoder/packet/packets.def"
#undef PACKET
    PACKET_KIND_COUNT,
};

/* A set of kinds has a bit for each: PACKET_BIT(TNT) | PACKET_BIT(TIP). */
#define PACKET_BIT(name) (UINT64_C(1) << PACKET_##name)

/* These may come at any time, even between the packets of one event. */
#define TIMING_PACKETS                                                                             \
    (PACKET_BIT(TSC) | PACKET_BIT(TMA) | PACKET_BIT(MTC) | PACKET_BIT(CYC) | PACKET_BIT(CBR))

static inline bool packet_is_in(enum packet_kind kind, uint64_t kinds)
{
    return kinds >> kind & 1;
}

enum {
    PACKET_MAX_LENGTH = 16,
    PSB_LENGTH = 16,
    SHORT_TNT_CAPACITY = 6,
    LONG_TNT_CAPACITY = 47,
    LONG_TNT_LENGTH = 8,
    PIP_NON_ROOT = 1, /* the NR bit of a PIP: a guest is running */
};

/*
 * The IPBytes field of a TIP, TIP.PGE, TIP.PGD or FUP: see "IP Compression". An update replaces the
 * low bits of the last IP that any such packet gave. A suppressed IP is not sent at all, as when it
 * lies in code that is not traced.
 */
enum ip_compression {
    IP_SUPPRESSED = 0,
    IP_UPDATE_16 = 1,
    IP_UPDATE_32 = 2,
    IP_SIGN_EXTEND_48 = 3,
    IP_UPDATE_48 = 4,
    IP_FULL = 6,
};

/* The payload of MODE.Exec: CS.L with EFER.LMA, CS.D and RFLAGS.IF. */
enum mode_exec_bits {
    MODE_EXEC_16 = 0,
    MODE_EXEC_64 = 1,
    MODE_EXEC_32 = 2,
    MODE_EXEC_IF = 4, /* interrupts are enabled; only Event Trace sets it */
};

/* The payload of MODE.TSX: InTX and TXAbort. Neither is set at a commit. */
enum mode_tsx_bits {
    MODE_TSX_INSIDE = 1,
    MODE_TSX_ABORT = 2,
};

/* The PayloadBytes field of PTWRITE. */
enum ptwrite_size {
    PTWRITE_4_BYTES,
    PTWRITE_8_BYTES,
};

/* The SZ bit of BBP. */
enum block_item_size {
    BLOCK_ITEMS_8_BYTES,
    BLOCK_ITEMS_4_BYTES,
};

enum trig_bits {
    TRIG_MULTIPLE = 1,
    TRIG_HAS_COUNT = 2,
};

/* packets.def says what `payload` and `detail` hold for each kind. */
struct packet {
    uint64_t payload;
    enum packet_kind kind;
    uint16_t detail;
    uint8_t length; /* in bytes */
    bool has_ip;    /* the IP bit: a FUP belongs to this packet */
};

/*
 * A BIP has the same first byte as a short TNT, and does not give its own length. So a reader must
 * know whether a BBP has opened a block, and the size in bytes of that block's items.
 */
enum packet_context {
    CONTEXT_NO_BLOCK = 0,
    CONTEXT_BLOCK_4 = 4,
    CONTEXT_BLOCK_8 = 8,
};

enum packet_status {
    PACKET_OK,
    PACKET_TRUNCATED, /* the range is empty, or ends inside the packet */
    PACKET_BAD,
};

/* Reads the packet that starts [at, end). On success, updates the context; otherwise nothing. */
enum packet_status packet_read(const uint8_t *at, const uint8_t *end, enum packet_context *context,
                               struct packet *packet);

/*
 * Writes a packet, updates the context and returns the length, or 0 if no encoding holds its
 * fields. `packet->length` is ignored, except that LONG_TNT_LENGTH asks for a long TNT.
 */
size_t packet_write(uint8_t out[static PACKET_MAX_LENGTH], enum packet_context *context,
                    const struct packet *packet);

/* As perf spells it: "TIP.PGE", "MODE.Exec". */
const char *packet_name(enum packet_kind kind);

/* The set of those that say nothing of the flow or of time, and so may come between any two. */
static inline uint64_t packets_without_flow(void)
{
    enum {
        DECODED,
        NO_FLOW
    };
    uint64_t kinds = 0;

#define PACKET(constant, role, ...) kinds |= (uint64_t)(role) << PACKET_##constant;
#include "decoder/packet/packets.def" /* NOLINT(readability-duplicate-include) */
#undef PACKET
    return kinds;
}

static inline bool packet_is_without_flow(enum packet_kind kind)
{
    return packet_is_in(kind, packets_without_flow());
}

static inline bool packet_is_timing(enum packet_kind kind)
{
    return packet_is_in(kind, TIMING_PACKETS);
}

/* perf counts the PADs after a packet as part of it, up to 8 bytes in all. */
static inline size_t packet_padded_length(const uint8_t *at, const uint8_t *end, size_t length)
{
    while (length < 8 && length < (size_t)(end - at) && at[length] == 0)
        length++;
    return length;
}

/* 16, 32 or 64, for a MODE.Exec. */
static inline unsigned packet_mode_bits(const struct packet *packet)
{
    return packet->payload & MODE_EXEC_64 ? 64 : packet->payload & MODE_EXEC_32 ? 32 : 16;
}

/* The address of the page tables in a PIP. */
static inline uint64_t packet_cr3(const struct packet *pip)
{
    return pip->payload >> 1 << 5;
}

/* The address in a TIP, TIP.PGE, TIP.PGD or FUP, or 0 if it is suppressed. */
static inline uint64_t packet_expand_ip(const struct packet *packet, uint64_t last_ip)
{
    switch (packet->detail) {
    case IP_UPDATE_16:
        return last_ip >> 16 << 16 | packet->payload;
    case IP_UPDATE_32:
        return last_ip >> 32 << 32 | packet->payload;
    case IP_SIGN_EXTEND_48:
        return (uint64_t)((int64_t)(packet->payload << 16) >> 16);
    case IP_UPDATE_48:
        return last_ip >> 48 << 48 | packet->payload;
    default:
        return packet->payload;
    }
}

/* A TIP, TIP.PGE, TIP.PGD or FUP that sends as much of `ip` as the compression says. */
static inline struct packet packet_with_ip(enum packet_kind kind, uint64_t ip,
                                           enum ip_compression compression)
{
    unsigned bits = compression < IP_UPDATE_48 ? 16 * compression : 48;

    if (compression != IP_FULL)
        ip &= (UINT64_C(1) << bits) - 1;
    return (struct packet){.kind = kind, .payload = ip, .detail = (uint16_t)compression};
}

static inline enum ip_compression packet_shortest_compression(uint64_t ip, uint64_t last_ip)
{
    uint64_t changed = ip ^ last_ip;
    bool canonical = (ip + (UINT64_C(1) << 47)) >> 48 == 0;

    /* Added up, because which of the first three it is cannot be predicted. */
    if (canonical || changed >> 32 == 0)
        return (enum ip_compression)(IP_UPDATE_16 + (changed >> 16 != 0) + (changed >> 32 != 0));
    return changed >> 48 == 0 ? IP_UPDATE_48 : IP_FULL;
}

/* The shortest packet that takes a decoder from `last_ip` to `ip`. */
static inline struct packet packet_compress_ip(enum packet_kind kind, uint64_t ip, uint64_t last_ip)
{
    return packet_with_ip(kind, ip, packet_shortest_compression(ip, last_ip));
}
