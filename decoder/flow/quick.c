/* Decoding without the code (q and qq): each address in the trace becomes an instruction sample. */
#include "decoder/flow/machine.h"

enum outcome phase_landed(struct flow *flow)
{
    flow->facts->phase = PHASE_IN_SYNC;
    return flow_event_at(flow, STEP_INSTRUCTION, flow->facts->position.ip);
}

static enum outcome sample_tip(struct flow *flow)
{
    struct flow_facts *facts = flow->facts;
    bool ends = flow->packet.kind == PACKET_TIP_PGD;

    if (ends)
        facts->processor.enabled = false;
    if (flow->packet.detail == IP_SUPPRESSED) {
        adopt_pip(&facts->processor);
        return OUTCOME_GO_ON;
    }
    facts->position.ip = take_address(flow);
    if (ends) {
        facts->processor.guest.next = facts->processor.pip_guest;
        facts->draft.flags |= BRANCH_TRACE_END;
        return flow_branch(flow, 0, facts->position.ip);
    }
    flow_event_at(flow, STEP_INSTRUCTION, facts->position.ip);
    switch_modes(flow);
    return OUTCOME_STEP;
}

static enum outcome sample_fup(struct flow *flow)
{
    struct flow_facts *facts = flow->facts;

    if (flow->packet.detail == IP_SUPPRESSED)
        return OUTCOME_GO_ON;
    facts->position.ip = take_address(flow);
    if (facts->draft.lone_fup || facts->waiting.kinds & STEP_MWAIT || !flow->settings->branches ||
        !facts->processor.enabled) {
        flow_event_at(flow, STEP_INSTRUCTION, facts->position.ip);
        release_events(flow, true);
        return OUTCOME_STEP;
    }
    release_events(flow, false);
    facts->draft.kinds |= STEP_INSTRUCTION | STEP_BRANCH;

    enum outcome outcome = finish_asynchronous_branch(flow);

    if (outcome == OUTCOME_STEP && facts->draft.to)
        facts->phase = PHASE_LANDED;
    return outcome;
}

static enum outcome sample_psb(struct flow *flow)
{
    struct draft *draft = &flow->facts->draft;
    enum outcome outcome = read_psb_in_sync(flow);

    if (outcome == OUTCOME_STEP && draft->from) {
        draft->kinds |= STEP_INSTRUCTION;
        flow->facts->position.ip = draft->from;
    }
    return outcome;
}

enum outcome handle_packet_quickly(struct flow *flow)
{
    if (flow->settings->quick > 1 && flow->packet.kind != PACKET_PSB) {
        unread_packet(flow);

        enum outcome outcome = read_next_psb(flow);

        if (outcome != OUTCOME_GO_ON)
            return outcome;
    }
    switch (flow->packet.kind) {
    case PACKET_TNT:
        return OUTCOME_GO_ON;
    case PACKET_TIP:
    case PACKET_TIP_PGD:
        return sample_tip(flow);
    case PACKET_FUP:
        return sample_fup(flow);
    case PACKET_PSB:
        return sample_psb(flow);
    default:
        return handle_packet(flow);
    }
}
