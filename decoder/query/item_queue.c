#include "decoder/query/item_queue.h"

void item_queue_restart(struct item_queue *queue, const struct timer_options *timing,
                        uint32_t errata)
{
    memset(queue, 0, offsetof(struct item_queue, waiting));
    queue->errata = errata;
    queue->timer.options = *timing;
    queue->timer.options.loses_cyc_at_psb = errata & ERRATUM_SKL168;
}

static void publish(struct item_queue *queue, struct query_item item, enum item_kind kind)
{
    item.kind = kind;
    queue->ready[queue->ready_count++] = item;
}

static void publish_error(struct item_queue *queue, struct query_item item, enum query_error error)
{
    item.error = error;
    publish(queue, item, ITEM_ERROR);
    queue->check = CHECK_NONE;
    queue->failed = true;
}

static void wait_for(struct item_queue *queue, enum binding binding, struct query_item item,
                     enum item_kind kind)
{
    item.kind = kind;
    if (queue->waiting_count == MAX_WAITING_EVENTS)
        publish_error(queue, item, QUERY_TOO_MANY_EVENTS);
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

static struct waiting_event *branch_in_flight(struct item_queue *queue)
{
    return find_waiting(queue, BINDS_TO_TIP, ITEM_ASYNC_BRANCH);
}

/*
 * Publishes the events that wait for `binding`, at the IP of `resumption`, or with none if it is
 * NULL.
 */
static void release(struct item_queue *queue, enum binding binding,
                    const struct query_item *resumption)
{
    size_t kept = 0;

    for (size_t i = 0; i < queue->waiting_count; i++) {
        struct query_item item = queue->waiting[i].item;

        if (queue->waiting[i].binding != binding) {
            queue->waiting[kept++] = queue->waiting[i];
            continue;
        }
        if (resumption && item.kind != ITEM_CBR && item.kind != ITEM_MNT) {
            item.has_ip = resumption->has_ip;
            item.ip = resumption->ip;
        }
        if (binding == BINDS_TO_PSBEND) {
            item.time = queue->timer.now;
            item.status_update = item.kind != ITEM_MNT;
        }
        publish(queue, item, item.kind);
    }
    queue->waiting_count = kept;
}

static void end_psb(struct item_queue *queue)
{
    release(queue, BINDS_TO_PSBEND,
            &(struct query_item){.has_ip = queue->psb_has_ip, .ip = queue->last_ip});
    queue->enabled = queue->psb_has_ip;
    queue->in_psb = false;
}

/* The last IP stands: Intel's manual lets the next one be compressed against it. */
static void on_overflow(struct item_queue *queue, struct query_item item)
{
    if (queue->in_psb)
        end_psb(queue);
    queue->waiting_count = 0;
    queue->enabled = false;
    queue->check = CHECK_OVERFLOW_END;
    queue->overflow_index = queue->ready_count;
    publish(queue, item, ITEM_OVERFLOW);
}

static void on_fup(struct item_queue *queue, struct query_item item)
{
    release(queue, SHARES_FUP, &item);

    size_t first = queue->ready_count;
    bool explained = false;

    /* Event Trace places a change of the interrupt flag with a FUP, where no branch sends a TIP. */
    if (find_waiting(queue, BINDS_TO_TIP, ITEM_EXEC_MODE) && !branch_in_flight(queue))
        release(queue, BINDS_TO_TIP, &item);
    release(queue, BINDS_TO_FUP, &item);

    /* An abort shares its FUP with the branch to the handler. */
    for (const struct query_item *bound = queue->ready + first;
         bound < queue->ready + queue->ready_count; bound++)
        explained |= bound->kind != ITEM_TSX || !(bound->packet.payload & MODE_TSX_ABORT);
    if (explained)
        return;
    if (!item.has_ip) {
        publish_error(queue, item, QUERY_MISSING_IP);
    } else if (branch_in_flight(queue)) {
        publish_error(queue, item, QUERY_MISPLACED);
    } else {
        item.from = item.ip;
        item.ip = 0;
        item.has_ip = false;
        wait_for(queue, BINDS_TO_TIP, item, ITEM_ASYNC_BRANCH);
    }
}

static void on_tip(struct item_queue *queue, struct query_item item)
{
    bool asynchronous = branch_in_flight(queue);

    release(queue, BINDS_TO_TIP, &item);
    if (!asynchronous)
        publish(queue, item, ITEM_INDIRECT);
}

static void on_enable(struct item_queue *queue, struct query_item item)
{
    if (!item.has_ip || branch_in_flight(queue)) {
        publish_error(queue, item, item.has_ip ? QUERY_MISPLACED : QUERY_MISSING_IP);
        return;
    }
    release(queue, BINDS_TO_FUP, NULL);
    publish(queue, item, ITEM_ENABLED);
    release(queue, BINDS_TO_TIP, &item);
    queue->enabled = true;
}

/* What else waits for this packet takes effect where nothing is traced, and so gets no IP. */
static void on_disable(struct item_queue *queue, struct query_item item)
{
    struct waiting_event *branch = branch_in_flight(queue);

    if (branch) {
        branch->item.kind = ITEM_ASYNC_DISABLED;
        branch->item.has_ip = item.has_ip;
        branch->item.ip = item.ip;
    } else {
        publish(queue, item, ITEM_DISABLED);
    }
    release(queue, BINDS_TO_TIP, NULL);
    queue->enabled = false;
}

/* A new CR3 belongs to the new VMCS, so that is announced first, though it is sent second. */
static void on_async_vmcs(struct item_queue *queue, struct query_item item)
{
    struct waiting_event *paging = find_waiting(queue, BINDS_TO_TIP, ITEM_ASYNC_PAGING);

    item.kind = ITEM_ASYNC_VMCS;
    if (paging) {
        struct query_item later = paging->item;

        paging->item = item;
        item = later;
    }
    wait_for(queue, BINDS_TO_TIP, item, item.kind);
}

/* The item of each packet whose meaning does not depend on others, but for its IP bit; or 0. */
static enum item_kind plain_kind(enum packet_kind kind)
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

static void on_plain(struct item_queue *queue, struct query_item item)
{
    enum item_kind kind = plain_kind(item.packet.kind);

    if (!kind)
        return;
    if (item.packet.has_ip) {
        wait_for(queue, BINDS_TO_FUP, item, kind);
        return;
    }
    /* The MWAIT was counting on this EXSTOP to bring a FUP. */
    if (kind == ITEM_EXSTOP && find_waiting(queue, BINDS_TO_FUP, ITEM_MWAIT))
        release(queue, BINDS_TO_FUP, NULL);
    publish(queue, item, kind);
}

/* An EVD goes with the CFE after it, and that, without an IP bit, with the FUP of a branch. */
static void on_event_trace(struct item_queue *queue, struct query_item item)
{
    bool may_share = item.packet.kind == PACKET_EVD || (queue->enabled && !item.packet.has_ip);

    if (may_share && queue->waiting_count < MAX_WAITING_EVENTS) {
        wait_for(queue, SHARES_FUP, item, plain_kind(item.packet.kind));
        return;
    }
    if (!item.packet.has_ip)
        release(queue, SHARES_FUP, NULL);
    on_plain(queue, item);
}

static bool can_lead_to_shared_fup(enum packet_kind kind)
{
    return kind == PACKET_FUP || kind == PACKET_EVD || kind == PACKET_CFE ||
           kind == PACKET_MODE_TSX || kind == PACKET_MNT || packet_is_timing(kind);
}

static void apply_in_flow(struct item_queue *queue, struct query_item item)
{
    switch (item.packet.kind) {
    case PACKET_TNT:
        if (item.packet.detail > 0)
            publish(queue, item, ITEM_TAKEN); /* item_queue_take() deals out the TNT bits */
        break;
    case PACKET_TIP:
        on_tip(queue, item);
        break;
    case PACKET_TIP_PGE:
        on_enable(queue, item);
        break;
    case PACKET_TIP_PGD:
        on_disable(queue, item);
        break;
    case PACKET_FUP:
        on_fup(queue, item);
        break;
    case PACKET_MODE_EXEC:
        wait_for(queue, BINDS_TO_TIP, item, ITEM_EXEC_MODE);
        break;
    case PACKET_MODE_TSX:
        if (queue->enabled)
            wait_for(queue, BINDS_TO_FUP, item, ITEM_TSX);
        else
            publish(queue, item, ITEM_TSX);
        break;
    case PACKET_PIP:
        if (branch_in_flight(queue))
            wait_for(queue, BINDS_TO_TIP, item, ITEM_ASYNC_PAGING);
        else
            publish(queue, item, ITEM_PAGING);
        break;
    case PACKET_VMCS:
        if (branch_in_flight(queue))
            on_async_vmcs(queue, item);
        else
            publish(queue, item, ITEM_VMCS);
        break;
    case PACKET_MWAIT:
        wait_for(queue, BINDS_TO_FUP, item, ITEM_MWAIT);
        break;
    case PACKET_EVD:
    case PACKET_CFE:
        on_event_trace(queue, item);
        break;
    case PACKET_PSB:
        queue->in_psb = true;
        queue->psb_has_ip = false;
        queue->last_ip = 0;
        break;
    case PACKET_PSBEND:
        publish_error(queue, item, QUERY_MISPLACED);
        break;
    default:
        on_plain(queue, item);
    }
}

static void apply_in_psb(struct item_queue *queue, struct query_item item)
{
    switch (item.packet.kind) {
    case PACKET_FUP:
        queue->psb_has_ip = item.has_ip;
        if (item.has_ip && !queue->enabled && queue->errata & ERRATUM_BDM70)
            queue->check = CHECK_PSB_FUP;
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
        wait_for(queue, BINDS_TO_PSBEND, item, plain_kind(item.packet.kind));
        break;
    case PACKET_PSBEND:
        end_psb(queue);
        break;
    default:
        publish_error(queue, item, QUERY_MISPLACED);
    }
}

/* Whether the item goes on to be applied, after the open check has seen it. */
static bool passes_check(struct item_queue *queue, struct query_item item)
{
    enum check_result result = run_tracing_check(queue, &item);

    if (queue->check == CHECK_NONE && !queue->enabled)
        release(queue, BINDS_TO_FUP, NULL);
    if (result == RESULT_ABSORBED && item.packet.kind != PACKET_FUP)
        release(queue, BINDS_TO_TIP, queue->enabled ? &item : NULL);
    if (result == RESULT_MISPLACED)
        publish_error(queue, item, QUERY_MISPLACED);
    if (result == RESULT_MISSING_IP)
        publish_error(queue, item, QUERY_MISSING_IP);
    return result == RESULT_APPLY;
}

void item_queue_apply(struct item_queue *queue, const struct packet *packet, uint64_t offset,
                      enum erratum repaired)
{
    enum packet_kind kind = packet->kind;

    timer_apply(&queue->timer, packet, queue->in_psb);
    if (kind == PACKET_TSC || kind == PACKET_TMA || kind == PACKET_MTC || kind == PACKET_CYC ||
        (packet_is_without_flow(kind) && !plain_kind(kind)))
        return;

    struct query_item item = {
        .packet = *packet, .offset = offset, .time = queue->timer.now, .erratum = repaired};

    if (kind >= PACKET_TIP && kind <= PACKET_FUP && packet->detail != IP_SUPPRESSED) {
        item.ip = queue->last_ip = packet_expand_ip(packet, queue->last_ip);
        item.has_ip = true;
    }
    if (!can_lead_to_shared_fup(kind))
        release(queue, SHARES_FUP, NULL);
    if (queue->check == CHECK_NONE || passes_check(queue, item)) {
        if (kind == PACKET_OVF)
            on_overflow(queue, item);
        else if (queue->in_psb)
            apply_in_psb(queue, item);
        else
            apply_in_flow(queue, item);
    }
    if (queue->ready_count >= MAX_HELD_ITEMS)
        queue->check = CHECK_NONE;
}

void item_queue_fail(struct item_queue *queue, enum query_error error, const struct packet *packet,
                     uint64_t offset)
{
    struct query_item item = {.packet = *packet, .offset = offset, .time = queue->timer.now};

    release(queue, SHARES_FUP, NULL);
    publish_error(queue, item, error);
}

void item_queue_finish(struct item_queue *queue)
{
    release(queue, SHARES_FUP, NULL);
    queue->check = CHECK_NONE;
}

bool item_queue_take(struct item_queue *queue, struct query_item *item)
{
    if (queue->check != CHECK_NONE || queue->ready_count == 0)
        return false;

    struct query_item *next = &queue->ready[queue->taken_count];

    *item = *next;
    if (next->kind == ITEM_TAKEN) {
        next->packet.detail--;
        item->kind = next->packet.payload >> next->packet.detail & 1 ? ITEM_TAKEN : ITEM_NOT_TAKEN;
        if (next->packet.detail > 0)
            return true;
    }
    if (++queue->taken_count == queue->ready_count)
        queue->taken_count = queue->ready_count = 0;
    return true;
}
