/* What packets say by themselves, without the code: TNT bits, targets and events. */
#pragma once

#include "decoder/errata/errata.h"
#include "decoder/time/timer.h"

enum item_kind {
    ITEM_TNT,            /* conditional branches and compressed returns: at least one bit */
    ITEM_INDIRECT,       /* TIP: an indirect branch, a far transfer or an uncompressed return */
    ITEM_ENABLED,        /* TIP.PGE */
    ITEM_DISABLED,       /* TIP.PGD */
    ITEM_ASYNC_DISABLED, /* FUP and TIP.PGD, as for an interrupt into untraced code */
    ITEM_ASYNC_BRANCH,   /* FUP and TIP, as for an interrupt into traced code */
    ITEM_PAGING,         /* PIP: an instruction has changed CR3 */
    ITEM_ASYNC_PAGING,   /* PIP in an asynchronous branch or a PSB+ */
    ITEM_VMCS,
    ITEM_ASYNC_VMCS, /* VMCS in an asynchronous branch or a PSB+ */
    ITEM_EXEC_MODE,
    ITEM_TSX,
    ITEM_OVERFLOW, /* without an IP, tracing was off when the overflow ended */
    ITEM_STOP,     /* TraceStop */
    ITEM_MNT,
    ITEM_CBR,
    ITEM_EXSTOP,
    ITEM_MWAIT,
    ITEM_PWRE,
    ITEM_PWRX,
    ITEM_PTWRITE,
    ITEM_CFE,
    ITEM_EVD,
    ITEM_BLOCK_BEGIN, /* BBP, BIP and BEP, which carry PEBS records */
    ITEM_BLOCK_ITEM,
    ITEM_BLOCK_END,
    ITEM_TRIGGER,
    ITEM_ERROR, /* decoding resumes at a PSB */
};

enum query_error {
    QUERY_NO_ERROR,
    QUERY_BAD_PACKET,
    QUERY_TRUNCATED,       /* the trace ends inside a packet */
    QUERY_MISPLACED,       /* `packet` is not allowed at this point */
    QUERY_MISSING_IP,      /* `packet` must have an IP here, but it is suppressed */
    QUERY_TOO_MANY_EVENTS, /* too many wait for the packet with their IP */
};

struct query_item {
    enum item_kind kind;
    enum query_error error; /* of ITEM_ERROR */
    struct packet packet;   /* the one that began the item, with its payload */
    uint64_t offset;        /* of that packet in the trace */
    struct query_time time;
    uint64_t ip;   /* if `has_ip`: the target of a branch, or the address of an event */
    uint64_t from; /* the FUP's IP, of ITEM_ASYNC_BRANCH and ITEM_ASYNC_DISABLED */
    bool has_ip;
    bool status_update;   /* from a PSB+, which restates a value and is no change */
    enum erratum erratum; /* the one whose workaround changed the item, if any */
};
