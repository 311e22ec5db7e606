#include "output/dump/packet_text.h"

static void hex_field(struct text *text, const char *label, uint64_t value)
{
    text_string(text, label);
    text_string(text, " 0x");
    text_hex(text, value, 0);
}

static void number_field(struct text *text, const char *label, uint64_t value)
{
    text_string(text, label);
    text_unsigned(text, value, 0);
}

/* The oldest branch is in the highest bit, and is printed first. */
static void tnt_text(struct text *text, const struct packet *packet)
{
    text_char(text, ' ');
    for (unsigned left = packet->detail; left > 0; left--)
        text_char(text, packet->payload >> (left - 1) & 1 ? 'T' : 'N');
    number_field(text, " (", packet->detail);
    text_char(text, ')');
}

static void power_text(struct text *text, enum packet_kind kind, uint64_t payload)
{
    hex_field(text, "", payload);
    if (kind == PACKET_MWAIT) {
        hex_field(text, " Hints", payload & 0xff);
        hex_field(text, " Extensions", payload >> 32 & 3);
    } else if (kind == PACKET_PWRE) {
        number_field(text, " HW:", payload >> 7 & 1);
        number_field(text, " CState:", payload >> 12 & 0xf);
        number_field(text, " Sub-CState:", payload >> 8 & 0xf);
    } else {
        number_field(text, " Last CState:", payload >> 4 & 0xf);
        number_field(text, " Deepest CState:", payload & 0xf);
        hex_field(text, " Wake Reason", payload >> 8 & 0xf);
    }
}

static void trig_text(struct text *text, const struct packet *packet)
{
    number_field(text, " IP:", packet->has_ip);
    number_field(text, " MULT:", packet->detail & TRIG_MULTIPLE);
    hex_field(text, " TRBV", packet->payload & 0xff);
    if (packet->detail & TRIG_HAS_COUNT)
        number_field(text, " ICNT:", packet->payload >> 8);
}

void packet_text(struct text *text, const struct packet *packet)
{
    uint64_t payload = packet->payload;

    text_string(text, packet_name(packet->kind));
    switch (packet->kind) {
    case PACKET_PAD:
    case PACKET_PSB:
    case PACKET_PSBEND:
    case PACKET_OVF:
    case PACKET_TRACESTOP:
        break;
    case PACKET_TNT:
        tnt_text(text, packet);
        break;
    case PACKET_TIP:
    case PACKET_TIP_PGE:
    case PACKET_TIP_PGD:
    case PACKET_FUP:
        if (packet->detail == IP_SUPPRESSED)
            text_string(text, " no ip");
        else
            hex_field(text, "", payload);
        break;
    case PACKET_MODE_EXEC:
        number_field(text, " IF:", (payload & MODE_EXEC_IF) != 0);
        number_field(text, " ", packet_mode_bits(packet));
        break;
    case PACKET_MODE_TSX:
        number_field(text, " TXAbort:", (payload & MODE_TSX_ABORT) != 0);
        number_field(text, " InTX:", payload & MODE_TSX_INSIDE);
        break;
    case PACKET_PIP:
        hex_field(text, "", payload >> 1);
        text_string(text, payload & PIP_NON_ROOT ? " (NR=1)" : " (NR=0)");
        break;
    case PACKET_TMA:
        hex_field(text, " CTC", payload);
        hex_field(text, " FC", packet->detail);
        break;
    case PACKET_PTWRITE:
        hex_field(text, "", payload);
        number_field(text, " IP:", packet->has_ip);
        break;
    case PACKET_EXSTOP:
    case PACKET_BEP:
        number_field(text, " IP:", packet->has_ip);
        break;
    case PACKET_MWAIT:
    case PACKET_PWRE:
    case PACKET_PWRX:
        power_text(text, packet->kind, payload);
        break;
    case PACKET_BBP:
        number_field(text, " SZ ", packet->detail == BLOCK_ITEMS_4_BYTES ? 4 : 8);
        hex_field(text, "-byte Type", payload);
        break;
    case PACKET_BIP:
        text_printf(text, " ID 0x%02x", packet->detail);
        hex_field(text, " Value", payload);
        break;
    case PACKET_CFE:
        text_printf(text, " IP:%d Type 0x%02x", packet->has_ip, packet->detail);
        hex_field(text, " Vector", payload);
        break;
    case PACKET_EVD:
        text_printf(text, " Type 0x%02x", packet->detail);
        hex_field(text, " Payload", payload);
        break;
    case PACKET_TRIG:
        trig_text(text, packet);
        break;
    default:
        hex_field(text, "", payload);
    }
}

size_t packet_dump_line(struct text *text, uint64_t offset, const uint8_t *at, const uint8_t *end,
                        enum packet_context *context)
{
    struct packet packet;
    bool good = packet_read(at, end, context, &packet) == PACKET_OK;
    size_t length = good ? packet_padded_length(at, end, packet.length) : 1;

    text_string(text, ".  ");
    text_hex_digits(text, offset, 8);
    text_string(text, ":  ");
    text_hex_bytes(text, (struct bytes){at, length});
    text_spaces(text, 3 * (PACKET_MAX_LENGTH - (int)length) + 1);
    if (good)
        packet_text(text, &packet);
    else
        text_string(text, "Bad packet!");
    text_char(text, '\n');
    return length;
}
