#include "output/dump/query_text.h"

#include "decoder/base/hints.h"
#include "output/text/short_text.h"

#include <inttypes.h>

/* Of a fixed size, so that copying one takes no loop. */
struct name {
    char text[15];
    uint8_t length;
};

#define NAME(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

static const struct name tnt_names[] = {NAME("not_taken"), NAME("taken")};

static const struct name names[] = {
    [ITEM_INDIRECT] = NAME("indirect"),
    [ITEM_ENABLED] = NAME("enabled"),
    [ITEM_DISABLED] = NAME("disabled"),
    [ITEM_ASYNC_DISABLED] = NAME("async_disabled"),
    [ITEM_ASYNC_BRANCH] = NAME("async_branch"),
    [ITEM_PAGING] = NAME("paging"),
    [ITEM_ASYNC_PAGING] = NAME("async_paging"),
    [ITEM_VMCS] = NAME("vmcs"),
    [ITEM_ASYNC_VMCS] = NAME("async_vmcs"),
    [ITEM_EXEC_MODE] = NAME("exec_mode"),
    [ITEM_TSX] = NAME("tsx"),
    [ITEM_OVERFLOW] = NAME("overflow"),
    [ITEM_STOP] = NAME("stop"),
    [ITEM_MNT] = NAME("mnt"),
    [ITEM_CBR] = NAME("cbr"),
    [ITEM_EXSTOP] = NAME("exstop"),
    [ITEM_MWAIT] = NAME("mwait"),
    [ITEM_PWRE] = NAME("pwre"),
    [ITEM_PWRX] = NAME("pwrx"),
    [ITEM_PTWRITE] = NAME("ptwrite"),
    [ITEM_CFE] = NAME("cfe"),
    [ITEM_EVD] = NAME("evd"),
    [ITEM_BLOCK_BEGIN] = NAME("block_begin"),
    [ITEM_BLOCK_ITEM] = NAME("block_item"),
    [ITEM_BLOCK_END] = NAME("block_end"),
    [ITEM_TRIGGER] = NAME("trigger"),
    [ITEM_ERROR] = NAME("error"),
};

static void make_prefix(struct query_prefix *prefix)
{
    struct text *text = &prefix->text;

    text->size = 0;
    text_reserve(text, QUERY_PREFIX_LIMIT);
    text_string(text, prefix->label);
    text_hex(text, prefix->offset, 9);
    prefix->offset_end = text->size;
    text_char(text, ' ');
    if (prefix->format == QUERY_SECONDS)
        text_seconds(text, prefix->time, 6, 9);
    else if (prefix->format == QUERY_TICKS)
        text_unsigned(text, prefix->time, 16);
    else
        text_padded(text, prefix->time ? short_printf("+%" PRIu64, prefix->time).text : "-", 16);
    text_string(text, "  ");
}

void query_prefix_text(struct text *text, struct query_prefix *prefix, uint64_t offset,
                       uint64_t time, enum query_time_format format)
{
    bool is_near = offset >> 8 && offset >> 8 == prefix->offset >> 8 &&
                   time / 1000 == prefix->time / 1000 && (time >= 1000 || time == prefix->time) &&
                   format == prefix->format;

    if (!is_near) {
        prefix->offset = offset;
        prefix->time = time;
        prefix->format = format;
        make_prefix(prefix);
    }

    size_t size = prefix->text.size;
    char *out =
        memcpy(text_reserve(text, QUERY_PREFIX_LIMIT), prefix->text.data, QUERY_PREFIX_LIMIT);

    text->size += size;
    if (!is_near)
        return;

    char *offset_end = out + prefix->offset_end, *time_end = out + size - 2;
    unsigned low = (unsigned)(time % 1000);

    offset_end[-2] = HEX_DIGITS[offset >> 4 & 0xf];
    offset_end[-1] = HEX_DIGITS[offset & 0xf];
    if (time < 1000) /* it has not changed, and may have fewer digits */
        return;
    time_end[-3] = (char)('0' + low / 100);
    time_end[-2] = (char)('0' + low / 10 % 10);
    time_end[-1] = (char)('0' + low % 10);
}

ALWAYS_INLINE void begin_field(struct text *text, const char *name)
{
    text_char(text, ' ');
    text_string(text, name);
    text_char(text, '=');
}

ALWAYS_INLINE void hex(struct text *text, const char *name, uint64_t value)
{
    begin_field(text, name);
    text_string(text, "0x");
    text_hex_digits(text, value, 1);
}

static void decimal(struct text *text, const char *name, uint64_t value)
{
    begin_field(text, name);
    text_unsigned(text, value, 0);
}

static void payload_fields(struct text *text, const struct packet *packet)
{
    uint64_t payload = packet->payload;

    switch (packet->kind) {
    case PACKET_PIP:
        hex(text, "cr3", packet_cr3(packet));
        decimal(text, "non_root", payload & PIP_NON_ROOT);
        break;
    case PACKET_VMCS:
        hex(text, "base", payload << 12);
        break;
    case PACKET_MODE_EXEC:
        decimal(text, "bits", packet_mode_bits(packet));
        if (payload & MODE_EXEC_IF)
            decimal(text, "if", 1);
        break;
    case PACKET_MODE_TSX:
        decimal(text, "speculative", payload & MODE_TSX_INSIDE);
        decimal(text, "aborted", (payload & MODE_TSX_ABORT) != 0);
        break;
    case PACKET_MNT:
        hex(text, "payload", payload);
        break;
    case PACKET_CBR:
        decimal(text, "ratio", payload & 0xff);
        break;
    case PACKET_MWAIT:
        hex(text, "hints", payload & 0xff);
        hex(text, "extensions", payload >> 32 & 3);
        break;
    case PACKET_PWRE:
        decimal(text, "state", payload >> 12 & 0xf);
        decimal(text, "sub_state", payload >> 8 & 0xf);
        decimal(text, "hw", payload >> 7 & 1);
        break;
    case PACKET_PWRX:
        decimal(text, "last", payload >> 4 & 0xf);
        decimal(text, "deepest", payload & 0xf);
        hex(text, "wake", payload >> 8 & 0xf);
        break;
    case PACKET_PTWRITE:
        hex(text, "payload", payload);
        decimal(text, "size", packet->detail == PTWRITE_8_BYTES ? 8 : 4);
        break;
    case PACKET_CFE:
        decimal(text, "type", packet->detail);
        decimal(text, "vector", payload);
        break;
    case PACKET_EVD:
        decimal(text, "type", packet->detail);
        hex(text, "payload", payload);
        break;
    case PACKET_BBP:
        decimal(text, "type", payload);
        decimal(text, "size", packet->detail == BLOCK_ITEMS_4_BYTES ? 4 : 8);
        break;
    case PACKET_BIP:
        decimal(text, "id", packet->detail);
        hex(text, "payload", payload);
        break;
    case PACKET_TRIG:
        hex(text, "triggers", payload & 0xff);
        decimal(text, "multiple", packet->detail & TRIG_MULTIPLE);
        if (packet->detail & TRIG_HAS_COUNT)
            decimal(text, "instructions", payload >> 8);
        break;
    default:
        break;
    }
}

static void error_text(struct text *text, const struct query_item *item)
{
    const char *packet = packet_name(item->packet.kind);

    switch (item->error) {
    case QUERY_BAD_PACKET:
        text_string(text, " bad packet");
        break;
    case QUERY_TRUNCATED:
        text_string(text, " the trace ends inside a packet");
        break;
    case QUERY_MISPLACED:
        text_printf(text, " unexpected %s", packet);
        break;
    case QUERY_MISSING_IP:
        text_printf(text, " %s without an IP", packet);
        break;
    case QUERY_TOO_MANY_EVENTS:
        text_string(text, " too many events wait for an IP");
        break;
    case QUERY_NO_ERROR:
        break;
    }
}

static void fields_text(struct text *text, const struct query_item *item)
{
    bool asynchronous = item->kind == ITEM_ASYNC_BRANCH || item->kind == ITEM_ASYNC_DISABLED;

    if (asynchronous)
        hex(text, "from", item->from);
    if (item->has_ip)
        hex(text, "ip", item->ip);
    payload_fields(text, &item->packet);
}

static bool has_remarks(const struct query_item *item)
{
    return item->time.lost_mtc || item->time.lost_cyc || item->erratum != ERRATUM_NONE ||
           item->status_update;
}

static void remarks_text(struct text *text, const struct query_item *item)
{
    if (item->time.lost_mtc)
        decimal(text, "lost_mtc", item->time.lost_mtc);
    if (item->time.lost_cyc)
        decimal(text, "lost_cyc", item->time.lost_cyc);
    if (item->erratum != ERRATUM_NONE) {
        begin_field(text, "erratum");
        text_string(text, erratum_name(item->erratum));
    }
    if (item->status_update)
        text_string(text, " (status)");
}

/* Needs room for a whole struct name. Returns where the name ends. */
static char *put_name(char *out, const struct name *name)
{
    memcpy(out, name, sizeof(*name));
    return out + name->length;
}

/* Most lines come from here, so they are made of a few copies of a fixed size. */
static void tnt_text(struct text *text, size_t start, const struct query_item *item)
{
    char prefix[QUERY_PREFIX_LIMIT];
    size_t length = text->size - start;
    size_t room = LONG_TNT_CAPACITY * (sizeof(prefix) + sizeof(struct name));
    char *out = text_reserve(text, room) - length;
    uint64_t bits = item->packet.payload;
    bool remarks = has_remarks(item);

    memcpy(prefix, out, sizeof(prefix));
    for (unsigned bit = item->packet.detail; bit--;) {
        memcpy(out, prefix, sizeof(prefix));
        out = put_name(out + length, &tnt_names[bits >> bit & 1]);
        if (UNLIKELY(remarks)) {
            text->size = (size_t)(out - text->data);
            remarks_text(text, item);
            out = text_reserve(text, room);
        }
        *out++ = '\n';
    }
    text->size = (size_t)(out - text->data);
}

void query_item_text(struct text *text, size_t start, const struct query_item *item)
{
    if (item->kind == ITEM_TNT) {
        tnt_text(text, start, item);
        return;
    }

    char *end = put_name(text_reserve(text, sizeof(struct name)), &names[item->kind]);

    text->size = (size_t)(end - text->data);
    if (item->kind == ITEM_ERROR) {
        error_text(text, item);
    } else {
        fields_text(text, item);
        if (has_remarks(item))
            remarks_text(text, item);
    }
    text_char(text, '\n');
}
