/*
 * Decoding without the code, for --itrace=q and qq. Each IP in the trace becomes an instruction
 * sample. With qq, only those in PSB+ do.
 */
#include "decoder/flow/state_machine.h"

static enum outcome sample_ip(struct flow *flow)
{
    return flow_event_at(flow, STEP_INSTRUCTION, flow->state->position.ip);
}

enum outcome state_sample_ip(struct flow *flow)
{
    flow->state->packet_state = STATE_IN_SYNC;
    return sample_ip(flow);
}

/* A PIP takes effect as a step ends. Without an IP there is no step, so it takes effect here. */
static enum outcome pass_suppressed_tip(struct flow *flow)
{
    adopt_pip(&flow->state->processor);
    return OUTCOME_GO_ON;
}

static enum outcome sample_tip(struct flow *flow)
{
    if (!move_to_address(flow))
        return pass_suppressed_tip(flow);
    sample_ip(flow);
    switch_modes(flow);
    return OUTCOME_STEP;
}

/* The target is not traced, and so is not sampled. Only the code could tell the source. */
static enum outcome report_tip_pgd(struct flow *flow)
{
    struct flow_state *state = flow->state;

    state->processor.enabled = false;
    if (!move_to_address(flow))
        return pass_suppressed_tip(flow);
    state->processor.guest.next = state->processor.pip_guest;
    state->pending.flags |= BRANCH_TRACE_END;
    return flow_branch(flow, 0, state->position.ip);
}

/* The trace gives both ends. This step samples the source, and the next one the target. */
static enum outcome sample_asynchronous_branch(struct flow *flow)
{
    struct flow_state *state = flow->state;

    release_events(flow, false);
    state->pending.kinds |= STEP_INSTRUCTION | STEP_BRANCH;

    enum outcome outcome = finish_asynchronous_branch(flow);

    if (outcome == OUTCOME_STEP && state->pending.to)
        state->packet_state = STATE_SAMPLE_IP;
    return outcome;
}

static enum outcome sample_fup(struct flow *flow)
{
    if (!move_to_address(flow))
        return OUTCOME_GO_ON;
    if (branches_are_traced(flow) && !fup_is_for_event(flow->state))
        return sample_asynchronous_branch(flow);
    sample_ip(flow);
    release_events(flow, true);
    return OUTCOME_STEP;
}

/* A PSB+ has an address only while tracing is on. */
static enum outcome sample_psb(struct flow *flow)
{
    struct flow_state *state = flow->state;
    enum outcome outcome = read_psb_in_sync(flow);

    if (outcome == OUTCOME_STEP && state->pending.from) {
        state->pending.kinds |= STEP_INSTRUCTION;
        state->position.ip = state->pending.from;
    }
    return outcome;
}

/* The search starts with the packet just read, since a PSB may begin among its bytes. */
static enum outcome skip_to_psb(struct flow *flow)
{
    if (flow->packet.kind == PACKET_PSB)
        return OUTCOME_GO_ON;
    unread_packet(flow);
    return read_next_psb(flow);
}

enum outcome handle_packet_quickly(struct flow *flow)
{
    enum outcome outcome = flow->settings->quick > 1 ? skip_to_psb(flow) : OUTCOME_GO_ON;

    if (outcome != OUTCOME_GO_ON)
        return outcome;
    switch (flow->packet.kind) {
    case PACKET_TNT: /* means nothing without the code */
        return OUTCOME_GO_ON;
    case PACKET_TIP:
        return sample_tip(flow);
    case PACKET_TIP_PGD:
        return report_tip_pgd(flow);
    case PACKET_FUP:
        return sample_fup(flow);
    case PACKET_PSB:
        return sample_psb(flow);
    default:
        return handle_packet(flow);
    }
}
