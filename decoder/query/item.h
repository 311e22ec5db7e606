/* What packets say by themselves, without the code: TNT bits, targets and events. */
#pragma once

#include "decoder/errata/errata.h"
#include "decoder/time/timer.h"

enum item_kind {
    ITEM_TAKEN, /* a conditional branch, or a compressed return */
    ITEM_NOT_TAKEN,
    ITEM_INDIRECT,
    ITEM_ENABLED,
    ITEM_DISABLED,
    ITEM_ASYNC_DISABLED,
    ITEM_ASYNC_BRANCH,
    ITEM_PAGING,
    ITEM_ASYNC_PAGING,
    ITEM_VMCS,
    ITEM_ASYNC_VMCS,
    ITEM_EXEC_MODE,
    ITEM_TSX,
    ITEM_OVERFLOW, /* without an IP, tracing was off when the overflow ended */
    ITEM_STOP,
    ITEM_MNT,
    ITEM_CBR,
    ITEM_EXSTOP,
    ITEM_MWAIT,
    ITEM_PWRE,
    ITEM_PWRX,
    ITEM_PTWRITE,
    ITEM_CFE,
    ITEM_EVD,
    ITEM_BLOCK_BEGIN,
    ITEM_BLOCK_ITEM,
    ITEM_BLOCK_END,
    ITEM_TRIGGER,
    ITEM_ERROR, /* decoding resumes at a PSB */
};

enum query_error {
    QUERY_NO_ERROR,
    QUERY_BAD_PACKET,
    QUERY_TRUNCATED,  /* the trace ends inside a packet */
    QUERY_MISPLACED,  /* `packet` cannot stand where it does */
    QUERY_MISSING_IP, /* `packet` needs the IP that it suppresses */
    QUERY_TOO_MANY_EVENTS,
};

struct query_item {
    enum item_kind kind;
    enum query_error error;
    struct packet packet; /* the one that announced it, which has its values */
    uint64_t offset;      /* of that packet in the trace */
    struct query_time time;
    uint64_t ip;
    uint64_t from; /* where an asynchronous branch or disabling struck */
    bool has_ip;
    bool status_update;   /* from PSB+: restates what holds, and changes nothing */
    enum erratum erratum; /* whose workaround shaped it */
};
