#include "decoder/packet/packet.h"

#include "decoder/base/alloc.h"

/* Bits of a packet, counted from bit 0 of its first byte. */
struct field {
    uint8_t first, width;
};

/* How one kind of packet is laid out. The reader and the writer both follow it. */
struct layout {
    const char *name;
    uint32_t opcode, opcode_mask; /* the first bytes, little-endian */
    uint8_t length;
    struct field payload, detail, ip_bit;
    bool fits_in_block; /* any other packet ends an open block */
    /* Where the detail sets the payload's size: the bytes to add for each of its values. */
    const int8_t *payload_bytes;
};

enum {
    RESERVED = -1,
    EXTENDED_OPCODE = 0x02,
    CYC_MAX_LENGTH = 10,
};

static const int8_t ip_bytes[] = {0, 2, 4, 6, 6, RESERVED, 8, RESERVED};
static const int8_t ptwrite_bytes[] = {4, 8, RESERVED, RESERVED};
static const int8_t trig_bytes[] = {1, 1, 3, 3};

#define EXTENDED(second) (EXTENDED_OPCODE | (second) << 8)
#define WITH_IP .length = 1, .payload = {8, 0}, .detail = {5, 3}, .payload_bytes = ip_bytes
#define IN_BLOCK .fits_in_block = true

/* Short TNT and CYC have no fixed fields. The row for TNT is the long one, stop bit and all. */
static const struct layout layouts[PACKET_KIND_COUNT] = {
    [PACKET_PAD] = {"PAD", 0x00, 0xff, 1, IN_BLOCK},
    [PACKET_TNT] = {"TNT", EXTENDED(0xa3), 0xffff, LONG_TNT_LENGTH, .payload = {16, 48}},
    [PACKET_TIP] = {"TIP", 0x0d, 0x1f, WITH_IP},
    [PACKET_TIP_PGE] = {"TIP.PGE", 0x11, 0x1f, WITH_IP},
    [PACKET_TIP_PGD] = {"TIP.PGD", 0x01, 0x1f, WITH_IP},
    [PACKET_FUP] = {"FUP", 0x1d, 0x1f, WITH_IP, IN_BLOCK},
    [PACKET_MODE_EXEC] = {"MODE.Exec", 0x0099, 0xe0ff, 2, .payload = {8, 5}},
    [PACKET_MODE_TSX] = {"MODE.TSX", 0x2099, 0xe0ff, 2, .payload = {8, 2}},
    [PACKET_PIP] = {"PIP", EXTENDED(0x43), 0xffff, 8, .payload = {16, 48}},
    [PACKET_VMCS] = {"VMCS", EXTENDED(0xc8), 0xffff, 7, .payload = {16, 40}},
    [PACKET_PSB] = {"PSB", EXTENDED(0x82), 0xffff, .length = PSB_LENGTH},
    [PACKET_PSBEND] = {"PSBEND", EXTENDED(0x23), 0xffff, .length = 2},
    [PACKET_OVF] = {"OVF", EXTENDED(0xf3), 0xffff, .length = 2},
    [PACKET_TRACESTOP] = {"TraceSTOP", EXTENDED(0x83), 0xffff, .length = 2},
    [PACKET_TSC] = {"TSC", 0x19, 0xff, 8, .payload = {8, 56}, IN_BLOCK},
    [PACKET_TMA] = {"TMA", EXTENDED(0x73), 0xffff, 7, {16, 16}, .detail = {40, 9}, IN_BLOCK},
    [PACKET_MTC] = {"MTC", 0x59, 0xff, 2, .payload = {8, 8}, IN_BLOCK},
    [PACKET_CYC] = {"CYC", 0x03, 0x03, 1, IN_BLOCK},
    [PACKET_CBR] = {"CBR", EXTENDED(0x03), 0xffff, 4, .payload = {16, 16}, IN_BLOCK},
    [PACKET_MNT] = {"MNT", EXTENDED(0x88c3), 0xffffff, 11, .payload = {24, 64}, IN_BLOCK},
    [PACKET_PTWRITE] = {"PTWRITE", EXTENDED(0x12), 0x1fff, 2, .payload = {16, 0}, .detail = {13, 2},
                        .ip_bit = {15, 1}, .payload_bytes = ptwrite_bytes},
    [PACKET_EXSTOP] = {"EXSTOP", EXTENDED(0x62), 0x7fff, 2, .ip_bit = {15, 1}, IN_BLOCK},
    [PACKET_MWAIT] = {"MWAIT", EXTENDED(0xc2), 0xffff, 10, .payload = {16, 64}},
    [PACKET_PWRE] = {"PWRE", EXTENDED(0x22), 0xffff, 4, .payload = {16, 16}, IN_BLOCK},
    [PACKET_PWRX] = {"PWRX", EXTENDED(0xa2), 0xffff, 7, .payload = {16, 40}, IN_BLOCK},
    [PACKET_BBP] = {"BBP", EXTENDED(0x63), 0xffff, 3, .payload = {16, 5}, .detail = {23, 1}},
    [PACKET_BIP] = {"BIP", 0x04, 0x07, 1, .payload = {8, 0}, .detail = {3, 5}, IN_BLOCK},
    [PACKET_BEP] = {"BEP", EXTENDED(0x33), 0x7fff, 2, .ip_bit = {15, 1}},
    [PACKET_CFE] = {"CFE", EXTENDED(0x13), 0xffff, 4, .payload = {24, 8}, .detail = {16, 5},
                    .ip_bit = {23, 1}},
    [PACKET_EVD] = {"EVD", EXTENDED(0x53), 0xffff, 11, .payload = {24, 64}, .detail = {16, 6}},
    [PACKET_TRIG] = {"TRIG", 0xd9, 0xff, 2, .payload = {16, 0}, .detail = {13, 2},
                     .ip_bit = {15, 1}, .payload_bytes = trig_bytes, IN_BLOCK},
};

/* A whole packet as one little-endian number. */
__extension__ typedef unsigned __int128 packet_bits;

#define PSB_HALF UINT64_C(0x8202820282028202)
#define PSB_BITS ((packet_bits)PSB_HALF << 64 | PSB_HALF)

const char *packet_name(enum packet_kind kind)
{
    return layouts[kind].name;
}

static uint64_t low_bits(unsigned width)
{
    return width < 64 ? (UINT64_C(1) << width) - 1 : UINT64_MAX;
}

static uint64_t get_field(packet_bits bits, struct field field)
{
    return (uint64_t)(bits >> field.first) & low_bits(field.width);
}

static bool put_field(packet_bits *bits, struct field field, uint64_t value)
{
    *bits |= (packet_bits)value << field.first;
    return value <= low_bits(field.width);
}

/* The payload's bytes beyond the layout's fixed length, or RESERVED. */
static int extra_bytes(enum packet_kind kind, unsigned detail, enum packet_context context)
{
    if (kind == PACKET_BIP)
        return context == CONTEXT_NO_BLOCK ? RESERVED : (int)context;
    return layouts[kind].payload_bytes ? layouts[kind].payload_bytes[detail] : 0;
}

static struct field payload_field(enum packet_kind kind, int extra)
{
    struct field fixed = layouts[kind].payload;

    return (struct field){fixed.first, (uint8_t)(fixed.width + 8 * extra)};
}

static bool is_reserved_mode(const struct packet *packet)
{
    return (packet->kind == PACKET_MODE_EXEC || packet->kind == PACKET_MODE_TSX) &&
           (packet->payload & 3) == 3;
}

static enum packet_context context_after(const struct packet *packet, enum packet_context context)
{
    if (packet->kind == PACKET_BBP)
        return packet->detail == BLOCK_ITEMS_4_BYTES ? CONTEXT_BLOCK_4 : CONTEXT_BLOCK_8;
    return layouts[packet->kind].fits_in_block ? context : CONTEXT_NO_BLOCK;
}

/* `marked` holds the outcomes below a stop bit. A long TNT without one counts as empty. */
static struct packet unmark_tnt(uint64_t marked, uint8_t length)
{
    unsigned count = 63 - (unsigned)__builtin_clzll(marked | 1);

    return (struct packet){marked & low_bits(count), PACKET_TNT, (uint16_t)count, length, false};
}

/* The first byte of a CYC has five bits of the count, and each further one has seven. */
static enum packet_status read_cyc(const uint8_t *at, size_t available, struct packet *packet)
{
    *packet = (struct packet){.kind = PACKET_CYC, .payload = at[0] >> 3, .length = 1};
    for (bool more = at[0] & 4; more; more = at[packet->length++] & 1) {
        if (packet->length == CYC_MAX_LENGTH)
            return PACKET_BAD;
        if (packet->length == available)
            return PACKET_TRUNCATED;
        packet->payload |= (uint64_t)(at[packet->length] >> 1) << (7 * packet->length - 2);
    }
    return PACKET_OK;
}

static size_t write_cyc(uint8_t *out, uint64_t cycles)
{
    size_t length = 1;

    out[0] = (uint8_t)(cycles << 3 | (cycles >> 5 ? 7 : 3));
    for (cycles >>= 5; cycles; cycles >>= 7)
        out[length++] = (uint8_t)(cycles << 1 | (cycles >> 7 != 0));
    return length;
}

/* Inlined once for each kind, so that its layout turns into constants. */
static inline __attribute__((always_inline)) enum packet_status
read_fields(enum packet_kind kind, packet_bits bits, size_t available, enum packet_context context,
            struct packet *packet)
{
    const struct layout *layout = &layouts[kind];
    uint16_t detail = (uint16_t)get_field(bits, layout->detail);
    int extra = extra_bytes(kind, detail, context);

    if (extra == RESERVED)
        return PACKET_BAD;
    *packet = (struct packet){
        .kind = kind,
        .payload = get_field(bits, payload_field(kind, extra)),
        .detail = detail,
        .length = (uint8_t)(layout->length + extra),
        .has_ip = get_field(bits, layout->ip_bit),
    };
    if (packet->length > available)
        return PACKET_TRUNCATED;
    if (kind == PACKET_TNT)
        *packet = unmark_tnt(packet->payload, LONG_TNT_LENGTH);
    return is_reserved_mode(packet) || (kind == PACKET_PSB && bits != PSB_BITS) ? PACKET_BAD
                                                                                : PACKET_OK;
}

static bool starts_like(enum packet_kind kind, uint32_t head, uint32_t known)
{
    return ((head ^ layouts[kind].opcode) & layouts[kind].opcode_mask & known) == 0;
}

static enum packet_status read_any(const uint8_t *at, size_t available, enum packet_context context,
                                   struct packet *packet)
{
    packet_bits bits = 0;
    uint32_t known = UINT32_MAX;

    if (starts_like(PACKET_CYC, at[0], known))
        return read_cyc(at, available, packet);
    if (at[0] % 2 == 0 && at[0] > EXTENDED_OPCODE &&
        (context == CONTEXT_NO_BLOCK || !starts_like(PACKET_BIP, at[0], known))) {
        *packet = unmark_tnt(at[0] >> 1, 1);
        return PACKET_OK;
    }

    if (available >= sizeof(bits)) {
        memcpy(&bits, at, sizeof(bits));
    } else {
        memcpy(&bits, at, available);
        known = (uint32_t)low_bits(8 * (unsigned)available);
    }
#pragma GCC unroll 32
    for (unsigned kind = 0; kind < COUNT_OF(layouts); kind++)
        if (starts_like(kind, (uint32_t)bits, known))
            return read_fields(kind, bits, available, context, packet);
    return PACKET_BAD;
}

enum packet_status packet_read(const uint8_t *at, const uint8_t *end, enum packet_context *context,
                               struct packet *packet)
{
    struct packet found;
    enum packet_status status =
        at < end ? read_any(at, (size_t)(end - at), *context, &found) : PACKET_TRUNCATED;

    if (status == PACKET_OK) {
        *packet = found;
        *context = context_after(&found, *context);
    }
    return status;
}

static size_t write_fields(uint8_t *out, enum packet_context context, const struct packet *packet)
{
    const struct layout *layout = &layouts[packet->kind];
    packet_bits bits = packet->kind == PACKET_PSB ? PSB_BITS : layout->opcode;

    if (is_reserved_mode(packet) || !put_field(&bits, layout->detail, packet->detail) ||
        !put_field(&bits, layout->ip_bit, packet->has_ip))
        return 0;

    int extra = extra_bytes(packet->kind, packet->detail, context);

    if (extra == RESERVED || !put_field(&bits, payload_field(packet->kind, extra), packet->payload))
        return 0;
    memcpy(out, &bits, sizeof(bits));
    return (size_t)layout->length + (size_t)extra;
}

static size_t write_tnt(uint8_t *out, enum packet_context context, const struct packet *packet)
{
    unsigned count = packet->detail;

    if (count > LONG_TNT_CAPACITY || packet->payload > low_bits(count))
        return 0;

    uint64_t marked = UINT64_C(1) << count | packet->payload;

    /* Inside a block, a short TNT could pass for a BIP. */
    if (count == 0 || count > SHORT_TNT_CAPACITY || packet->length == LONG_TNT_LENGTH ||
        context != CONTEXT_NO_BLOCK)
        return write_fields(out, context, &(struct packet){.kind = PACKET_TNT, .payload = marked});
    out[0] = (uint8_t)(marked << 1);
    return 1;
}

size_t packet_write(uint8_t out[static PACKET_MAX_LENGTH], enum packet_context *context,
                    const struct packet *packet)
{
    size_t length = packet->kind == PACKET_TNT   ? write_tnt(out, *context, packet)
                    : packet->kind == PACKET_CYC ? write_cyc(out, packet->payload)
                                                 : write_fields(out, *context, packet);

    if (length)
        *context = context_after(packet, *context);
    return length;
}
