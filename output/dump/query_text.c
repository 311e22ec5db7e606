#include "output/dump/query_text.h"

static const char *const names[] = {
    [ITEM_TAKEN] = "taken",
    [ITEM_NOT_TAKEN] = "not_taken",
    [ITEM_INDIRECT] = "indirect",
    [ITEM_ENABLED] = "enabled",
    [ITEM_DISABLED] = "disabled",
    [ITEM_ASYNC_DISABLED] = "async_disabled",
    [ITEM_ASYNC_BRANCH] = "async_branch",
    [ITEM_PAGING] = "paging",
    [ITEM_ASYNC_PAGING] = "async_paging",
    [ITEM_VMCS] = "vmcs",
    [ITEM_ASYNC_VMCS] = "async_vmcs",
    [ITEM_EXEC_MODE] = "exec_mode",
    [ITEM_TSX] = "tsx",
    [ITEM_OVERFLOW] = "overflow",
    [ITEM_STOP] = "stop",
    [ITEM_MNT] = "mnt",
    [ITEM_CBR] = "cbr",
    [ITEM_EXSTOP] = "exstop",
    [ITEM_MWAIT] = "mwait",
    [ITEM_PWRE] = "pwre",
    [ITEM_PWRX] = "pwrx",
    [ITEM_PTWRITE] = "ptwrite",
    [ITEM_CFE] = "cfe",
    [ITEM_EVD] = "evd",
    [ITEM_BLOCK_BEGIN] = "block_begin",
    [ITEM_BLOCK_ITEM] = "block_item",
    [ITEM_BLOCK_END] = "block_end",
    [ITEM_TRIGGER] = "trigger",
    [ITEM_ERROR] = "error",
};

static void begin_field(struct text *text, const char *name)
{
    text_char(text, ' ');
    text_string(text, name);
    text_char(text, '=');
}

static void hex(struct text *text, const char *name, uint64_t value)
{
    begin_field(text, name);
    text_string(text, "0x");
    text_hex(text, value, 0);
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

void query_item_text(struct text *text, const struct query_item *item)
{
    bool asynchronous = item->kind == ITEM_ASYNC_BRANCH || item->kind == ITEM_ASYNC_DISABLED;

    text_string(text, names[item->kind]);
    if (item->kind == ITEM_ERROR) {
        error_text(text, item);
        return;
    }
    if (asynchronous)
        hex(text, "from", item->from);
    if (item->has_ip)
        hex(text, "ip", item->ip);
    payload_fields(text, &item->packet);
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
