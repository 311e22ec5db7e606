#include "decoder/query/tracing_check.h"

#include "decoder/errata/symptoms.h"

static void set_ip(struct query_item *item, uint64_t ip)
{
    item->has_ip = true;
    item->ip = ip;
}

static void clear_ip(struct query_item *item, enum erratum erratum)
{
    item->has_ip = false;
    item->ip = 0;
    item->erratum = erratum;
}

static void end_overflow_disabled(struct tracing_state *state, struct held_items held,
                                  enum erratum erratum)
{
    clear_ip(&held.items[state->overflow_index], erratum);
    state->enabled = false;
}

static enum packet_verdict close_check(struct tracing_state *state, enum packet_verdict verdict)
{
    state->check = CHECK_NONE;
    return verdict;
}

/* The item of a MODE.TSX that has come since the OVF and outside a PSB+, or NULL. */
static struct query_item *tsx_since_overflow(const struct tracing_state *state,
                                             struct held_items held)
{
    for (size_t i = state->overflow_index + 1; i < held.count; i++)
        if (held.items[i].kind == ITEM_TSX)
            return &held.items[i];
    return NULL;
}

/* SKD010: a TIP or FUP shows that tracing is on, and its IP is the first known since the OVF. */
static enum packet_verdict resume_at_later_ip(struct tracing_state *state, struct held_items held,
                                              const struct query_item *item)
{
    struct query_item *tsx = tsx_since_overflow(state, held);

    set_ip(&held.items[state->overflow_index], item->ip);
    held.items[state->overflow_index].erratum = ERRATUM_SKD010;
    state->enabled = true;
    /* Execution resumes at the TIP's target, so its branch is part of what was lost. */
    if (item->packet.kind == PACKET_TIP)
        return VERDICT_CONSUMED;
    if (!tsx || state->in_psb)
        return VERDICT_DECODE;
    /* The MODE.TSX did not wait for this FUP, because tracing seemed to be off. */
    set_ip(tsx, item->ip);
    /* After an abort, the same FUP also starts the branch to the handler. */
    return tsx->packet.payload & MODE_TSX_ABORT ? VERDICT_DECODE : VERDICT_CONSUMED;
}

/*
 * SKD010, "FUP May be Dropped After OVF": tracing may be on although no FUP said so. A packet that
 * is sent only while tracing is on gives that away.
 */
static enum packet_verdict check_skd010(struct tracing_state *state, struct held_items held,
                                        const struct query_item *item)
{
    switch (item->packet.kind) {
    case PACKET_TIP:
    case PACKET_FUP:
        return close_check(state, item->has_ip ? resume_at_later_ip(state, held, item)
                                               : VERDICT_MISSING_IP);
    case PACKET_TIP_PGD:
        end_overflow_disabled(state, held, ERRATUM_SKD010);
        return close_check(state, VERDICT_CONSUMED);
    case PACKET_TNT:
        /* The next TIP is no place to resume: it may have been deferred past any of these bits. */
        return close_check(state, VERDICT_MISPLACED);
    case PACKET_TIP_PGE:
    case PACKET_TRACESTOP:
    case PACKET_PSBEND:
    case PACKET_OVF:
        /* Tracing was off, or a new overflow makes that irrelevant. */
        return close_check(state, VERDICT_DECODE);
    case PACKET_MODE_TSX:
        /* With tracing on, a FUP would have followed the previous MODE.TSX. */
        if (!state->in_psb && tsx_since_overflow(state, held))
            return close_check(state, VERDICT_DECODE);
        return VERDICT_DECODE;
    default:
        /* The next FUP belongs to this event, so it proves nothing about tracing. */
        if (item->packet.kind == PACKET_MWAIT || item->packet.has_ip)
            return close_check(state, VERDICT_DECODE);
        return VERDICT_DECODE;
    }
}

/* The overflow ends at its FUP, so its item moves behind the CBRs and MNTs that came before. */
static void resume_at_fup(struct tracing_state *state, struct held_items held, uint64_t ip)
{
    struct query_item overflow = held.items[state->overflow_index];

    for (; state->overflow_index + 1 < held.count; state->overflow_index++)
        held.items[state->overflow_index] = held.items[state->overflow_index + 1];
    set_ip(&overflow, ip);
    held.items[state->overflow_index] = overflow;
    state->enabled = true;
}

/*
 * If tracing is on when an overflow ends, a FUP follows the OVF with the IP at which it resumes.
 * If it is off there is no FUP, and no branch packet may come before a TIP.PGE.
 */
static enum packet_verdict check_after_ovf(struct tracing_state *state, struct held_items held,
                                           const struct query_item *item)
{
    enum packet_kind kind = item->packet.kind;
    enum erratum suspect = erratum_after_overflow(kind, state->errata);

    /* Like timing packets, these may come between the OVF and its FUP. */
    if (kind == PACKET_CBR || kind == PACKET_MNT)
        return VERDICT_DECODE;
    if (kind == PACKET_FUP) {
        if (!item->has_ip)
            return close_check(state, VERDICT_MISSING_IP);
        resume_at_fup(state, held, item->ip);
        state->check = suspect == ERRATUM_APL12 ? CHECK_APL12 : CHECK_NONE;
        return VERDICT_CONSUMED;
    }
    if (state->errata & ERRATUM_SKD010) {
        state->check = CHECK_SKD010;
        return check_skd010(state, held, item);
    }
    /* APL11, "OVF Packet May Be Followed by TIP.PGD Packet": tracing is off all the same. */
    if (suspect == ERRATUM_APL11) {
        end_overflow_disabled(state, held, ERRATUM_APL11);
        return close_check(state, VERDICT_CONSUMED);
    }
    if (kind == PACKET_TNT || kind == PACKET_TIP || kind == PACKET_TIP_PGD)
        return close_check(state, VERDICT_MISPLACED);
    return close_check(state, VERDICT_DECODE);
}

/* APL12, "OVF May Be Followed By An Unexpected FUP Packet": tracing may be off despite the FUP. */
static void check_apl12(struct tracing_state *state, struct held_items held, enum packet_kind kind)
{
    bool psb_without_fup = kind == PACKET_PSBEND && state->in_psb && !state->psb_has_ip;

    if (packet_is_in(kind, SIGNS_OF_TRACING_OFF) || psb_without_fup) {
        end_overflow_disabled(state, held, ERRATUM_APL12);
        state->check = CHECK_NONE;
    } else if (packet_is_in(kind, SIGNS_OF_TRACING_ON) || kind == PACKET_PSBEND) {
        state->check = CHECK_NONE;
    }
}

/*
 * BDM70, "PSB+ Packets May Contain Unexpected Packets": a PSB+ just before a TIP.PGE may have a
 * FUP. The TIP.PGE shows that tracing was off, so the status items must not keep that FUP's IP.
 */
static void check_bdm70(struct tracing_state *state, struct held_items held, enum packet_kind kind)
{
    switch (kind) {
    case PACKET_PSBEND:
    case PACKET_MODE_EXEC:
    case PACKET_MODE_TSX:
    case PACKET_PIP:
    case PACKET_VMCS:
    case PACKET_CBR:
    case PACKET_MNT:
        break; /* these can come whether tracing is on or off */
    case PACKET_TIP_PGE:
        for (size_t i = 0; i < held.count; i++)
            if (held.items[i].status_update && held.items[i].has_ip)
                clear_ip(&held.items[i], ERRATUM_BDM70);
        state->enabled = false;
        state->check = CHECK_NONE;
        break;
    default:
        state->check = CHECK_NONE;
    }
}

enum packet_verdict tracing_check_apply(struct tracing_state *state, struct held_items held,
                                        const struct query_item *item)
{
    switch (state->check) {
    case CHECK_AFTER_OVF:
        return check_after_ovf(state, held, item);
    case CHECK_SKD010:
        return check_skd010(state, held, item);
    case CHECK_APL12:
        check_apl12(state, held, item->packet.kind);
        break;
    case CHECK_BDM70:
        check_bdm70(state, held, item->packet.kind);
        break;
    case CHECK_NONE:
        break;
    }
    return VERDICT_DECODE;
}
