/* What each packet means while the decoder is in sync. */
#include "decoder/flow/machine.h"

static enum outcome begin_tnt(struct flow *flow)
{
    const struct packet *packet = &flow->packet;

    if (packet->detail) {
        flow->facts->position.outcomes = (packet->payload << 1 | 1) << (63 - packet->detail);
        flow->facts->phase = PHASE_TNT;
    }
    return OUTCOME_GO_ON;
}

static enum outcome begin_tip(struct flow *flow, enum flow_phase phase)
{
    take_address(flow);
    flow->facts->position.tip_suppressed = flow->packet.detail == IP_SUPPRESSED;
    flow->facts->phase = phase;
    return OUTCOME_GO_ON;
}

static enum outcome begin_tracing(struct flow *flow)
{
    struct flow_facts *facts = flow->facts;

    enable_tracing(flow);
    adopt_pip(&facts->processor);
    facts->processor.overflowed = false;
    if (flow->packet.detail == IP_SUPPRESSED)
        return OUTCOME_GO_ON;
    switch_modes(flow);
    facts->position.ip = take_address(flow);
    facts->draft.flags |= BRANCH_TRACE_BEGIN;
    if (flow->settings->quick)
        facts->phase = PHASE_LANDED;
    return flow_branch(flow, 0, facts->position.ip);
}

static enum outcome begin_fup(struct flow *flow)
{
    struct flow_facts *facts = flow->facts;
    bool lone = facts->draft.lone_fup;

    facts->draft.lone_fup = false;
    if (flow->packet.detail == IP_SUPPRESSED)
        return OUTCOME_GO_ON;

    uint64_t address = take_address(flow);

    if (flow->settings->branches && facts->processor.enabled) {
        facts->phase = lone || facts->waiting.kinds & STEP_MWAIT ? PHASE_FUP_NO_TIP : PHASE_FUP;
        return OUTCOME_GO_ON;
    }
    /* There is no flow to follow up to the address. */
    facts->position.ip = address;
    return release_events(flow, lone) ? OUTCOME_STEP : OUTCOME_GO_ON;
}

enum outcome handle_packet(struct flow *flow)
{
    struct flow_facts *facts = flow->facts;

    switch (flow->packet.kind) {
    case PACKET_TNT:
        return begin_tnt(flow);
    case PACKET_TIP:
        return begin_tip(flow, PHASE_TIP);
    case PACKET_TIP_PGD:
        return begin_tip(flow, PHASE_TIP_PGD);
    case PACKET_TIP_PGE:
        return begin_tracing(flow);
    case PACKET_FUP:
        return begin_fup(flow);
    case PACKET_PSB:
        return handle_psb(flow);
    case PACKET_OVF:
        return overflow(flow);
    case PACKET_TRACESTOP:
        stop_tracing(flow);
        return OUTCOME_GO_ON;
    case PACKET_PIP:
        facts->processor.pip_guest = flow->packet.payload & PIP_NON_ROOT;
        return OUTCOME_GO_ON;
    case PACKET_CBR:
        absorb_timing(flow);
        /* The end of every step reports a new ratio; this one has nothing else to tell. */
        return facts->clock.cbr == facts->processor.reported_cbr
                   ? OUTCOME_GO_ON
                   : flow_event_at(flow, 0, facts->position.ip);
    default:
        return absorb_timing(flow) ? OUTCOME_GO_ON : handle_event_packet(flow);
    }
}

enum outcome phase_in_sync(struct flow *flow)
{
    enum outcome outcome = read_packet(flow);

    if (outcome != OUTCOME_GO_ON)
        return outcome;
    if (flow->facts->waiting.announced)
        settle_announced_event(flow);
    if (flow->settings->cyc_threshold && !flow->packet_follows_cyc)
        flow->facts->cycles.fresh = false;
    return flow->settings->quick ? handle_packet_quickly(flow) : handle_packet(flow);
}

static enum outcome land_asynchronous_branch(struct flow *flow)
{
    struct flow_facts *facts = flow->facts;
    uint64_t from = facts->position.ip;
    uint64_t to = take_address(flow);

    if (flow->packet.detail != IP_SUPPRESSED)
        facts->position.ip = to;
    if (flow->packet.kind == PACKET_TIP) {
        switch_modes(flow);
    } else if (flow->packet.kind == PACKET_TIP_PGD) {
        disable_tracing(flow);
        facts->processor.guest.next = facts->processor.pip_guest;
        facts->draft.flags |= BRANCH_TRACE_END;
    } else {
        enable_tracing(flow);
        adopt_pip(&facts->processor);
        facts->draft.flags |= BRANCH_TRACE_BEGIN;
        from = 0;
    }
    return flow_branch(flow, from, to);
}

enum outcome finish_asynchronous_branch(struct flow *flow)
{
    struct processor *processor = &flow->facts->processor;
    bool aborted = processor->transaction & MODE_TSX_ABORT;
    enum outcome outcome;

    flow->facts->draft.flags |= aborted ? BRANCH_TX_ABORT : BRANCH_ASYNC;
    if (aborted)
        processor->transaction = 0;
    while ((outcome = read_packet(flow)) == OUTCOME_GO_ON) {
        switch (flow->packet.kind) {
        case PACKET_TIP:
        case PACKET_TIP_PGD:
        case PACKET_TIP_PGE:
            return land_asynchronous_branch(flow);
        case PACKET_OVF:
            return overflow(flow);
        case PACKET_MODE_EXEC:
            processor->interrupts.next = flow->packet.payload & MODE_EXEC_IF;
            break;
        case PACKET_PIP:
            processor->pip_guest = flow->packet.payload & PIP_NON_ROOT;
            break;
        case PACKET_CYC:
        case PACKET_MTC:
        case PACKET_CBR:
        case PACKET_VMCS:
        case PACKET_MNT:
            absorb_status(flow);
            break;
        default:
            unread_packet(flow);
            return flow_mismatch(flow, "the FUP of an interrupt has no TIP");
        }
    }
    return outcome;
}
