#include "decoder/query/item_queue.h"

#include "decoder/base/hints.h"

void item_queue_restart(struct item_queue *queue, const struct timer_options *timing,
                        uint32_t errata)
{
    memset(queue, 0, offsetof(struct item_queue, waiting));
    queue->tracing.errata = errata;
    queue->timer.options = *timing;
    queue->timer.options.loses_cyc_at_psb = errata & ERRATUM_SKL168;
}

static void emit(struct item_queue *queue, struct query_item item, enum item_kind kind)
{
    item.kind = kind;
    queue->ready[queue->ready_count++] = item;
}

static void emit_error(struct item_queue *queue, struct query_item item, enum query_error error)
{
    item.error = error;
    emit(queue, item, ITEM_ERROR);
    queue->tracing.check = CHECK_NONE;
    queue->failed = true;
}

static void wait_for(struct item_queue *queue, enum binding binding, struct query_item item,
                     enum item_kind kind)
{
    item.kind = kind;
    if (queue->waiting_count == MAX_WAITING_EVENTS)
        emit_error(queue, item, QUERY_TOO_MANY_EVENTS);
    else
        queue->waiting[queue->waiting_count++] = (struct waiting_event){item, binding};
}

static struct waiting_event *find_waiting(struct item_queue *queue, enum binding binding,
                                          enum item_kind kind)
{
    for (size_t i = 0; i < queue->waiting_count; i++)
        if (queue->waiting[i].binding == binding && queue->waiting[i].item.kind == kind)
            return &queue->waiting[i];
    return NULL;
}

/*
 * An interrupt, an exception or a VM exit is an asynchronous branch: a FUP gives its source, and a
 * TIP or TIP.PGD its target. Returns the branch whose FUP has come and whose TIP has not, or NULL.
 */
static struct waiting_event *pending_async_branch(struct item_queue *queue)
{
    return find_waiting(queue, BINDS_TO_TIP, ITEM_ASYNC_BRANCH);
}

/* Emits the events that wait for `binding`, with the IP of `ip_source` unless that is NULL. */
static void emit_waiting(struct item_queue *queue, enum binding binding,
                         const struct query_item *ip_source)
{
    size_t kept = 0;

    for (size_t i = 0; i < queue->waiting_count; i++) {
        struct query_item item = queue->waiting[i].item;

        if (queue->waiting[i].binding != binding) {
            queue->waiting[kept++] = queue->waiting[i];
            continue;
        }
        /* CBR and MNT belong to no instruction, and wait only inside a PSB+. */
        if (ip_source && item.kind != ITEM_CBR && item.kind != ITEM_MNT) {
            item.has_ip = ip_source->has_ip;
            item.ip = ip_source->ip;
        }
        /* A PSB+ describes one moment, whatever the order of its packets. */
        if (binding == BINDS_TO_PSBEND) {
            item.time = queue->timer.now;
            item.status_update = item.kind != ITEM_MNT;
        }
        emit(queue, item, item.kind);
    }
    queue->waiting_count = kept;
}

/* A PSB+ has a FUP only if tracing is on. */
static void end_psb(struct item_queue *queue)
{
    emit_waiting(queue, BINDS_TO_PSBEND,
                 &(struct query_item){.has_ip = queue->tracing.psb_has_ip, .ip = queue->last_ip});
    queue->tracing.enabled = queue->tracing.psb_has_ip;
    queue->tracing.in_psb = false;
}

/*
 * The processor has dropped packets, perhaps the PSBEND or those that events wait for. The last IP
 * is kept, because Intel's manual lets the next IP be compressed against it.
 */
static void on_ovf(struct item_queue *queue, struct query_item item)
{
    if (queue->tracing.in_psb)
        end_psb(queue);
    queue->waiting_count = 0;
    queue->tracing.enabled = false;
    queue->tracing.check = CHECK_AFTER_OVF;
    queue->tracing.overflow_index = queue->ready_count;
    emit(queue, item, ITEM_OVERFLOW);
}

/* A FUP gives its IP to the events that wait for it, or else starts an asynchronous branch. */
static void on_fup(struct item_queue *queue, struct query_item item)
{
    emit_waiting(queue, SHARES_FUP, &item);

    size_t first = queue->ready_count;
    bool is_for_event = false;

    /* Under Event Trace, CLI, STI and POPF send a MODE.Exec with a FUP in place of a TIP. */
    if (find_waiting(queue, BINDS_TO_TIP, ITEM_EXEC_MODE) && !pending_async_branch(queue))
        emit_waiting(queue, BINDS_TO_TIP, &item);
    emit_waiting(queue, BINDS_TO_FUP, &item);

    /* A TSX abort is the exception: its FUP also starts the branch to the abort handler. */
    for (const struct query_item *bound = queue->ready + first;
         bound < queue->ready + queue->ready_count; bound++)
        is_for_event |= bound->kind != ITEM_TSX || !(bound->packet.payload & MODE_TSX_ABORT);
    if (is_for_event)
        return;
    if (!item.has_ip) {
        emit_error(queue, item, QUERY_MISSING_IP);
    } else if (pending_async_branch(queue)) {
        emit_error(queue, item, QUERY_MISPLACED);
    } else {
        item.from = item.ip;
        item.ip = 0;
        item.has_ip = false;
        wait_for(queue, BINDS_TO_TIP, item, ITEM_ASYNC_BRANCH);
    }
}

static void on_tip(struct item_queue *queue, struct query_item item)
{
    bool asynchronous = pending_async_branch(queue);

    emit_waiting(queue, BINDS_TO_TIP, &item);
    if (!asynchronous)
        emit(queue, item, ITEM_INDIRECT);
}

/* Tracing was off until this TIP.PGE, so events that still wait for a FUP will get none. */
static void on_tip_pge(struct item_queue *queue, struct query_item item)
{
    if (!item.has_ip || pending_async_branch(queue)) {
        emit_error(queue, item, item.has_ip ? QUERY_MISPLACED : QUERY_MISSING_IP);
        return;
    }
    emit_waiting(queue, BINDS_TO_FUP, NULL);
    emit(queue, item, ITEM_ENABLED);
    emit_waiting(queue, BINDS_TO_TIP, &item);
    queue->tracing.enabled = true;
}

/* Other events that wait for this TIP.PGD take effect in untraced code, so they get no IP. */
static void on_tip_pgd(struct item_queue *queue, struct query_item item)
{
    struct waiting_event *branch = pending_async_branch(queue);

    if (branch) {
        branch->item.kind = ITEM_ASYNC_DISABLED;
        branch->item.has_ip = item.has_ip;
        branch->item.ip = item.ip;
    } else {
        emit(queue, item, ITEM_DISABLED);
    }
    emit_waiting(queue, BINDS_TO_TIP, NULL);
    queue->tracing.enabled = false;
}

/*
 * A PIP may come before the VMCS packet of the same branch. Its CR3 belongs to the new VMCS, which
 * a consumer must therefore learn first, so the two items swap places.
 */
static void on_async_vmcs(struct item_queue *queue, struct query_item item)
{
    struct waiting_event *pip = find_waiting(queue, BINDS_TO_TIP, ITEM_ASYNC_PAGING);

    if (!pip) {
        wait_for(queue, BINDS_TO_TIP, item, ITEM_ASYNC_VMCS);
        return;
    }

    struct query_item paging = pip->item;

    pip->item = item;
    pip->item.kind = ITEM_ASYNC_VMCS;
    wait_for(queue, BINDS_TO_TIP, paging, ITEM_ASYNC_PAGING);
}

/* The item of a packet that is an event by itself, or else 0, which is no event's kind. */
static enum item_kind event_kind(enum packet_kind kind)
{
    static const enum item_kind kinds[PACKET_KIND_COUNT] = {
        [PACKET_TRACESTOP] = ITEM_STOP, [PACKET_CBR] = ITEM_CBR,
        [PACKET_MNT] = ITEM_MNT,        [PACKET_PTWRITE] = ITEM_PTWRITE,
        [PACKET_EXSTOP] = ITEM_EXSTOP,  [PACKET_PWRE] = ITEM_PWRE,
        [PACKET_PWRX] = ITEM_PWRX,      [PACKET_BBP] = ITEM_BLOCK_BEGIN,
        [PACKET_BIP] = ITEM_BLOCK_ITEM, [PACKET_BEP] = ITEM_BLOCK_END,
        [PACKET_CFE] = ITEM_CFE,        [PACKET_EVD] = ITEM_EVD,
        [PACKET_TRIG] = ITEM_TRIGGER,
    };

    return kinds[kind];
}

/* A set IP bit announces a FUP with the address of the event. */
static void on_event(struct item_queue *queue, struct query_item item)
{
    enum item_kind kind = event_kind(item.packet.kind);

    if (!kind)
        return;
    if (item.packet.has_ip) {
        wait_for(queue, BINDS_TO_FUP, item, kind);
        return;
    }
    /* An MWAIT binds to the FUP of the next EXSTOP, and this one has none. */
    if (kind == ITEM_EXSTOP && find_waiting(queue, BINDS_TO_FUP, ITEM_MWAIT))
        emit_waiting(queue, BINDS_TO_FUP, NULL);
    emit(queue, item, kind);
}

/*
 * EVD packets carry data for the CFE that follows them. A CFE with its IP bit set has its own FUP.
 * One without shares the FUP of the asynchronous branch that it describes, if tracing is on.
 */
static void on_event_trace(struct item_queue *queue, struct query_item item)
{
    bool may_share =
        item.packet.kind == PACKET_EVD || (queue->tracing.enabled && !item.packet.has_ip);

    if (may_share && queue->waiting_count < MAX_WAITING_EVENTS) {
        wait_for(queue, SHARES_FUP, item, event_kind(item.packet.kind));
        return;
    }
    if (!item.packet.has_ip)
        emit_waiting(queue, SHARES_FUP, NULL);
    on_event(queue, item);
}

/* After any other packet, a CFE or EVD can no longer expect a FUP to share. */
static bool may_precede_shared_fup(enum packet_kind kind)
{
    return kind == PACKET_FUP || kind == PACKET_EVD || kind == PACKET_CFE ||
           kind == PACKET_MODE_TSX || kind == PACKET_MNT || packet_is_timing(kind);
}

static void apply_outside_psb(struct item_queue *queue, struct query_item item)
{
    switch (item.packet.kind) {
    case PACKET_TNT:
        if (item.packet.detail > 0)
            emit(queue, item, ITEM_TNT);
        break;
    case PACKET_TIP:
        on_tip(queue, item);
        break;
    case PACKET_TIP_PGE:
        on_tip_pge(queue, item);
        break;
    case PACKET_TIP_PGD:
        on_tip_pgd(queue, item);
        break;
    case PACKET_FUP:
        on_fup(queue, item);
        break;
    case PACKET_MODE_EXEC:
        wait_for(queue, BINDS_TO_TIP, item, ITEM_EXEC_MODE);
        break;
    case PACKET_MODE_TSX:
        /* A FUP follows only while tracing is on. */
        if (queue->tracing.enabled)
            wait_for(queue, BINDS_TO_FUP, item, ITEM_TSX);
        else
            emit(queue, item, ITEM_TSX);
        break;
    case PACKET_PIP:
        /* Inside an asynchronous branch, a new CR3 or VMCS takes effect at the target. */
        if (pending_async_branch(queue))
            wait_for(queue, BINDS_TO_TIP, item, ITEM_ASYNC_PAGING);
        else
            emit(queue, item, ITEM_PAGING);
        break;
    case PACKET_VMCS:
        if (pending_async_branch(queue))
            on_async_vmcs(queue, item);
        else
            emit(queue, item, ITEM_VMCS);
        break;
    case PACKET_MWAIT:
        wait_for(queue, BINDS_TO_FUP, item, ITEM_MWAIT);
        break;
    case PACKET_EVD:
    case PACKET_CFE:
        on_event_trace(queue, item);
        break;
    case PACKET_PSB:
        queue->tracing.in_psb = true;
        queue->tracing.psb_has_ip = false;
        queue->last_ip = 0; /* so that a decoder can start here */
        break;
    case PACKET_PSBEND:
        emit_error(queue, item, QUERY_MISPLACED);
        break;
    default:
        on_event(queue, item);
    }
}

/* A PSB+ only restates the processor's status, so no branch or event may come in it. */
static void apply_in_psb(struct item_queue *queue, struct query_item item)
{
    switch (item.packet.kind) {
    case PACKET_FUP:
        queue->tracing.psb_has_ip = item.has_ip;
        if (item.has_ip && !queue->tracing.enabled && queue->tracing.errata & ERRATUM_BDM70)
            queue->tracing.check = CHECK_BDM70;
        break;
    case PACKET_MODE_EXEC:
        wait_for(queue, BINDS_TO_PSBEND, item, ITEM_EXEC_MODE);
        break;
    case PACKET_MODE_TSX:
        wait_for(queue, BINDS_TO_PSBEND, item, ITEM_TSX);
        break;
    case PACKET_PIP:
        wait_for(queue, BINDS_TO_PSBEND, item, ITEM_ASYNC_PAGING);
        break;
    case PACKET_VMCS:
        wait_for(queue, BINDS_TO_PSBEND, item, ITEM_ASYNC_VMCS);
        break;
    case PACKET_CBR:
    case PACKET_MNT:
        wait_for(queue, BINDS_TO_PSBEND, item, event_kind(item.packet.kind));
        break;
    case PACKET_PSBEND:
        end_psb(queue);
        break;
    default:
        emit_error(queue, item, QUERY_MISPLACED);
    }
}

/* Shows the packet to the open check. Returns whether it is still to be decoded. */
static bool passes_check(struct item_queue *queue, struct query_item item)
{
    struct held_items held = {queue->ready, queue->ready_count};
    enum packet_verdict verdict = tracing_check_apply(&queue->tracing, held, &item);

    /* Tracing has proved to be off, so the FUP that events wait for will not come. */
    if (queue->tracing.check == CHECK_NONE && !queue->tracing.enabled)
        emit_waiting(queue, BINDS_TO_FUP, NULL);
    switch (verdict) {
    case VERDICT_DECODE:
        return true;
    case VERDICT_CONSUMED:
        /* A MODE.Exec still takes effect at a TIP or TIP.PGD that gives no item. */
        if (item.packet.kind != PACKET_FUP)
            emit_waiting(queue, BINDS_TO_TIP, item.packet.kind == PACKET_TIP ? &item : NULL);
        break;
    case VERDICT_MISPLACED:
        emit_error(queue, item, QUERY_MISPLACED);
        break;
    case VERDICT_MISSING_IP:
        emit_error(queue, item, QUERY_MISSING_IP);
        break;
    }
    return false;
}

/* For a packet that may complete waiting events, or have to wait itself. */
NEVER_INLINE void apply_with_events(struct item_queue *queue, struct query_item item)
{
    enum packet_kind kind = item.packet.kind;

    if (!may_precede_shared_fup(kind))
        emit_waiting(queue, SHARES_FUP, NULL);
    if (queue->tracing.check == CHECK_NONE || passes_check(queue, item)) {
        if (kind == PACKET_OVF)
            on_ovf(queue, item);
        else if (queue->tracing.in_psb)
            apply_in_psb(queue, item);
        else
            apply_outside_psb(queue, item);
    }
    if (queue->ready_count >= MAX_HELD_ITEMS)
        queue->tracing.check = CHECK_NONE;
}

void item_queue_apply(struct item_queue *queue, const struct packet *packet, uint64_t offset,
                      enum erratum erratum)
{
    enum packet_kind kind = packet->kind;

    timer_apply(&queue->timer, packet, queue->tracing.in_psb);
    /* These give no item, and may come between the packets of one event. */
    if (kind == PACKET_TSC || kind == PACKET_TMA || kind == PACKET_MTC || kind == PACKET_CYC ||
        (packet_is_without_flow(kind) && !event_kind(kind)))
        return;

    /* Nearly every item is ready at once, so it is made in its place and never copied. */
    struct query_item *item = &queue->ready[queue->ready_count];

    item->error = QUERY_NO_ERROR;
    item->packet = *packet;
    item->offset = offset;
    item->time = queue->timer.now;
    item->ip = item->from = 0;
    item->has_ip = kind >= PACKET_TIP && kind <= PACKET_FUP && packet->detail != IP_SUPPRESSED;
    item->status_update = false;
    item->erratum = erratum;
    if (item->has_ip)
        item->ip = queue->last_ip = packet_expand_ip(packet, queue->last_ip);
    if ((kind == PACKET_TIP || (kind == PACKET_TNT && packet->detail)) && !queue->waiting_count &&
        queue->tracing.check == CHECK_NONE && !queue->tracing.in_psb) {
        item->kind = kind == PACKET_TIP ? ITEM_INDIRECT : ITEM_TNT;
        queue->ready_count++;
    } else {
        apply_with_events(queue, *item);
    }
}

void item_queue_fail(struct item_queue *queue, enum query_error error, const struct packet *packet,
                     uint64_t offset)
{
    struct query_item item = {.packet = *packet, .offset = offset, .time = queue->timer.now};

    emit_waiting(queue, SHARES_FUP, NULL);
    emit_error(queue, item, error);
}

void item_queue_finish(struct item_queue *queue)
{
    emit_waiting(queue, SHARES_FUP, NULL);
    queue->tracing.check = CHECK_NONE;
}
