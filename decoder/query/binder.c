#include "decoder/query/binder.h"

#include "decoder/query/doubt.h"

void binder_restart(struct binder *binder, const struct timer_options *timing, uint32_t errata)
{
    memset(binder, 0, offsetof(struct binder, waiting));
    binder->errata = errata;
    binder->timer.options = *timing;
    binder->timer.options.loses_cyc_at_psb = errata & ERRATUM_SKL168;
}

static void publish(struct binder *binder, struct query_item item, enum item_kind kind)
{
    item.kind = kind;
    binder->ready[binder->ready_count++] = item;
}

static void publish_error(struct binder *binder, struct query_item item, enum query_error error)
{
    item.error = error;
    publish(binder, item, ITEM_ERROR);
    binder->doubt = DOUBT_NONE;
    binder->failed = true;
}

static void wait_for(struct binder *binder, enum binding binding, struct query_item item,
                     enum item_kind kind)
{
    item.kind = kind;
    if (binder->waiting_count == MAX_WAITING_EVENTS)
        publish_error(binder, item, QUERY_TOO_MANY_EVENTS);
    else
        binder->waiting[binder->waiting_count++] = (struct waiting_event){item, binding};
}

static struct waiting_event *find_waiting(struct binder *binder, enum binding binding,
                                          enum item_kind kind)
{
    for (size_t i = 0; i < binder->waiting_count; i++)
        if (binder->waiting[i].binding == binding && binder->waiting[i].item.kind == kind)
            return &binder->waiting[i];
    return NULL;
}

static struct waiting_event *branch_in_flight(struct binder *binder)
{
    return find_waiting(binder, BINDS_TO_TIP, ITEM_ASYNC_BRANCH);
}

/*
 * Publishes the events that wait for `binding`, at the IP of `place`, or with none if it is NULL.
 */
static void release(struct binder *binder, enum binding binding, const struct query_item *place)
{
    size_t kept = 0;

    for (size_t i = 0; i < binder->waiting_count; i++) {
        struct query_item item = binder->waiting[i].item;

        if (binder->waiting[i].binding != binding) {
            binder->waiting[kept++] = binder->waiting[i];
            continue;
        }
        if (place && item.kind != ITEM_CBR && item.kind != ITEM_MNT) {
            item.has_ip = place->has_ip;
            item.ip = place->ip;
        }
        if (binding == BINDS_TO_PSBEND) {
            item.time = binder->timer.now;
            item.status_update = item.kind != ITEM_MNT;
        }
        publish(binder, item, item.kind);
    }
    binder->waiting_count = kept;
}

static void end_psb(struct binder *binder)
{
    release(binder, BINDS_TO_PSBEND,
            &(struct query_item){.has_ip = binder->psb_has_ip, .ip = binder->last_ip});
    binder->enabled = binder->psb_has_ip;
    binder->in_psb = false;
}

/* The last IP stands: Intel's manual lets the next one be compressed against it. */
static void on_overflow(struct binder *binder, struct query_item item)
{
    if (binder->in_psb)
        end_psb(binder);
    binder->waiting_count = 0;
    binder->enabled = false;
    binder->doubt = DOUBT_OVERFLOW_END;
    binder->overflow_index = binder->ready_count;
    publish(binder, item, ITEM_OVERFLOW);
}

static void on_fup(struct binder *binder, struct query_item item)
{
    release(binder, SHARES_FUP, &item);

    size_t first = binder->ready_count;
    bool explained = false;

    /* Event Trace places a change of the interrupt flag with a FUP, where no branch sends a TIP. */
    if (find_waiting(binder, BINDS_TO_TIP, ITEM_EXEC_MODE) && !branch_in_flight(binder))
        release(binder, BINDS_TO_TIP, &item);
    release(binder, BINDS_TO_FUP, &item);

    /* An abort shares its FUP with the branch to the handler. */
    for (const struct query_item *bound = binder->ready + first;
         bound < binder->ready + binder->ready_count; bound++)
        explained |= bound->kind != ITEM_TSX || !(bound->packet.payload & MODE_TSX_ABORT);
    if (explained)
        return;
    if (!item.has_ip) {
        publish_error(binder, item, QUERY_MISSING_IP);
    } else if (branch_in_flight(binder)) {
        publish_error(binder, item, QUERY_MISPLACED);
    } else {
        item.from = item.ip;
        item.ip = 0;
        item.has_ip = false;
        wait_for(binder, BINDS_TO_TIP, item, ITEM_ASYNC_BRANCH);
    }
}

static void on_tip(struct binder *binder, struct query_item item)
{
    bool asynchronous = branch_in_flight(binder);

    release(binder, BINDS_TO_TIP, &item);
    if (!asynchronous)
        publish(binder, item, ITEM_INDIRECT);
}

static void on_enable(struct binder *binder, struct query_item item)
{
    if (!item.has_ip || branch_in_flight(binder)) {
        publish_error(binder, item, item.has_ip ? QUERY_MISPLACED : QUERY_MISSING_IP);
        return;
    }
    release(binder, BINDS_TO_FUP, NULL);
    publish(binder, item, ITEM_ENABLED);
    release(binder, BINDS_TO_TIP, &item);
    binder->enabled = true;
}

/* What else waits for this packet takes effect where nothing is traced, and so gets no IP. */
static void on_disable(struct binder *binder, struct query_item item)
{
    struct waiting_event *branch = branch_in_flight(binder);

    if (branch) {
        branch->item.kind = ITEM_ASYNC_DISABLED;
        branch->item.has_ip = item.has_ip;
        branch->item.ip = item.ip;
    } else {
        publish(binder, item, ITEM_DISABLED);
    }
    release(binder, BINDS_TO_TIP, NULL);
    binder->enabled = false;
}

/* A new CR3 belongs to the new VMCS, so that is announced first, though it is sent second. */
static void on_async_vmcs(struct binder *binder, struct query_item item)
{
    struct waiting_event *paging = find_waiting(binder, BINDS_TO_TIP, ITEM_ASYNC_PAGING);

    item.kind = ITEM_ASYNC_VMCS;
    if (paging) {
        struct query_item later = paging->item;

        paging->item = item;
        item = later;
    }
    wait_for(binder, BINDS_TO_TIP, item, item.kind);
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

static void on_plain(struct binder *binder, struct query_item item)
{
    enum item_kind kind = plain_kind(item.packet.kind);

    if (!kind)
        return;
    if (item.packet.has_ip) {
        wait_for(binder, BINDS_TO_FUP, item, kind);
        return;
    }
    /* The MWAIT was counting on this EXSTOP to bring a FUP. */
    if (kind == ITEM_EXSTOP && find_waiting(binder, BINDS_TO_FUP, ITEM_MWAIT))
        release(binder, BINDS_TO_FUP, NULL);
    publish(binder, item, kind);
}

/* An EVD goes with the CFE after it, and that, without an IP bit, with the FUP of a branch. */
static void on_event_trace(struct binder *binder, struct query_item item)
{
    bool may_share = item.packet.kind == PACKET_EVD || (binder->enabled && !item.packet.has_ip);

    if (may_share && binder->waiting_count < MAX_WAITING_EVENTS) {
        wait_for(binder, SHARES_FUP, item, plain_kind(item.packet.kind));
        return;
    }
    if (!item.packet.has_ip)
        release(binder, SHARES_FUP, NULL);
    on_plain(binder, item);
}

static bool can_lead_to_shared_fup(enum packet_kind kind)
{
    return kind == PACKET_FUP || kind == PACKET_EVD || kind == PACKET_CFE ||
           kind == PACKET_MODE_TSX || kind == PACKET_MNT || packet_is_timing(kind);
}

static void apply_in_flow(struct binder *binder, struct query_item item)
{
    switch (item.packet.kind) {
    case PACKET_TNT:
        if (item.packet.detail > 0)
            publish(binder, item, ITEM_TAKEN); /* binder_take() deals out the outcomes */
        break;
    case PACKET_TIP:
        on_tip(binder, item);
        break;
    case PACKET_TIP_PGE:
        on_enable(binder, item);
        break;
    case PACKET_TIP_PGD:
        on_disable(binder, item);
        break;
    case PACKET_FUP:
        on_fup(binder, item);
        break;
    case PACKET_MODE_EXEC:
        wait_for(binder, BINDS_TO_TIP, item, ITEM_EXEC_MODE);
        break;
    case PACKET_MODE_TSX:
        if (binder->enabled)
            wait_for(binder, BINDS_TO_FUP, item, ITEM_TSX);
        else
            publish(binder, item, ITEM_TSX);
        break;
    case PACKET_PIP:
        if (branch_in_flight(binder))
            wait_for(binder, BINDS_TO_TIP, item, ITEM_ASYNC_PAGING);
        else
            publish(binder, item, ITEM_PAGING);
        break;
    case PACKET_VMCS:
        if (branch_in_flight(binder))
            on_async_vmcs(binder, item);
        else
            publish(binder, item, ITEM_VMCS);
        break;
    case PACKET_MWAIT:
        wait_for(binder, BINDS_TO_FUP, item, ITEM_MWAIT);
        break;
    case PACKET_EVD:
    case PACKET_CFE:
        on_event_trace(binder, item);
        break;
    case PACKET_PSB:
        binder->in_psb = true;
        binder->psb_has_ip = false;
        binder->last_ip = 0;
        break;
    case PACKET_PSBEND:
        publish_error(binder, item, QUERY_MISPLACED);
        break;
    default:
        on_plain(binder, item);
    }
}

static void apply_in_psb(struct binder *binder, struct query_item item)
{
    switch (item.packet.kind) {
    case PACKET_FUP:
        binder->psb_has_ip = item.has_ip;
        if (item.has_ip && !binder->enabled && binder->errata & ERRATUM_BDM70)
            binder->doubt = DOUBT_PSB_FUP;
        break;
    case PACKET_MODE_EXEC:
        wait_for(binder, BINDS_TO_PSBEND, item, ITEM_EXEC_MODE);
        break;
    case PACKET_MODE_TSX:
        wait_for(binder, BINDS_TO_PSBEND, item, ITEM_TSX);
        break;
    case PACKET_PIP:
        wait_for(binder, BINDS_TO_PSBEND, item, ITEM_ASYNC_PAGING);
        break;
    case PACKET_VMCS:
        wait_for(binder, BINDS_TO_PSBEND, item, ITEM_ASYNC_VMCS);
        break;
    case PACKET_CBR:
    case PACKET_MNT:
        wait_for(binder, BINDS_TO_PSBEND, item, plain_kind(item.packet.kind));
        break;
    case PACKET_PSBEND:
        end_psb(binder);
        break;
    default:
        publish_error(binder, item, QUERY_MISPLACED);
    }
}

/* Whether the item goes on to be applied, once it has had its say on the doubt. */
static bool survives_doubt(struct binder *binder, struct query_item item)
{
    enum verdict verdict = doubt_weigh(binder, &item);

    if (binder->doubt == DOUBT_NONE && !binder->enabled)
        release(binder, BINDS_TO_FUP, NULL);
    if (verdict == VERDICT_ABSORBED && item.packet.kind != PACKET_FUP)
        release(binder, BINDS_TO_TIP, binder->enabled ? &item : NULL);
    if (verdict == VERDICT_MISPLACED)
        publish_error(binder, item, QUERY_MISPLACED);
    if (verdict == VERDICT_MISSING_IP)
        publish_error(binder, item, QUERY_MISSING_IP);
    return verdict == VERDICT_APPLY;
}

void binder_apply(struct binder *binder, const struct packet *packet, uint64_t offset,
                  enum erratum repaired)
{
    enum packet_kind kind = packet->kind;

    timer_apply(&binder->timer, packet, binder->in_psb);
    if (kind == PACKET_TSC || kind == PACKET_TMA || kind == PACKET_MTC || kind == PACKET_CYC ||
        (packet_is_without_flow(kind) && !plain_kind(kind)))
        return;

    struct query_item item = {
        .packet = *packet, .offset = offset, .time = binder->timer.now, .erratum = repaired};

    if (kind >= PACKET_TIP && kind <= PACKET_FUP && packet->detail != IP_SUPPRESSED) {
        item.ip = binder->last_ip = packet_expand_ip(packet, binder->last_ip);
        item.has_ip = true;
    }
    if (!can_lead_to_shared_fup(kind))
        release(binder, SHARES_FUP, NULL);
    if (binder->doubt == DOUBT_NONE || survives_doubt(binder, item)) {
        if (kind == PACKET_OVF)
            on_overflow(binder, item);
        else if (binder->in_psb)
            apply_in_psb(binder, item);
        else
            apply_in_flow(binder, item);
    }
    if (binder->ready_count >= MAX_HELD_ITEMS)
        binder->doubt = DOUBT_NONE;
}

void binder_fail(struct binder *binder, enum query_error error, const struct packet *packet,
                 uint64_t offset)
{
    struct query_item item = {.packet = *packet, .offset = offset, .time = binder->timer.now};

    release(binder, SHARES_FUP, NULL);
    publish_error(binder, item, error);
}

void binder_finish(struct binder *binder)
{
    release(binder, SHARES_FUP, NULL);
    binder->doubt = DOUBT_NONE;
}

bool binder_take(struct binder *binder, struct query_item *item)
{
    if (binder->doubt != DOUBT_NONE || binder->ready_count == 0)
        return false;

    struct query_item *next = &binder->ready[binder->taken_count];

    *item = *next;
    if (next->kind == ITEM_TAKEN) {
        next->packet.detail--;
        item->kind = next->packet.payload >> next->packet.detail & 1 ? ITEM_TAKEN : ITEM_NOT_TAKEN;
        if (next->packet.detail > 0)
            return true;
    }
    if (++binder->taken_count == binder->ready_count)
        binder->taken_count = binder->ready_count = 0;
    return true;
}
