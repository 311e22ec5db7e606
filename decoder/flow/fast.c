/*
 * The loop that decodes nearly all of a trace: TNT, TIP, CYC and MTC packets over linked blocks. It
 * gives exactly what the phases would, and leaves anything else to them before touching it, so
 * which of the two handles a packet never shows in the output.
 */
#include "decoder/flow/walk.h"
#include "decoder/packet/frequent.h"

#define HOT static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* The part of the state that the loop changes most, kept where it can live in registers. */
struct lane {
    const uint8_t *at, *limit;
    const uint8_t *cyc_end; /* where the last CYC ended */
    struct block *block;    /* starts at the IP */
    struct block *walked;   /* the block before it, if any */
    uint64_t bias;
    uint64_t outcomes;
    uint64_t instructions, quiet_until;
    struct step *step, *step_end;
    uint32_t kinds;   /* of a step, unless its cycles are exact */
    uint32_t exact;   /* STEP_EXACT_CYCLES, if it holds for the next taken branch */
    uint16_t flags;   /* that every step has */
    uint16_t wanted;  /* flags that make a branch a step */
    uint16_t watched; /* those, or all if the next branch also makes a moment */
    bool time_hidden; /* the clock may be ahead of what steps show */
    bool full;
};

/* Call this as a packet is used, and before the branch that used it is counted as taken. */
HOT void show_time(struct flow *flow, struct lane *lane, bool taken)
{
    struct flow_facts *facts = flow->facts;

    if (!lane->time_hidden)
        return;
    lane->time_hidden = false;
    flow_show_time(facts);
    if (facts->time.shown > facts->time.ticks)
        lane->watched = UINT16_MAX;
    if (facts->cycles.fresh) {
        facts->cycles.fresh = false;
        if (taken) {
            facts->cycles.pinned = facts->cycles.total;
            lane->exact = STEP_EXACT_CYCLES;
        }
    }
}

HOT void output_moment(struct flow *flow, struct lane *lane, bool has_step)
{
    struct flow_output *output = flow->output;
    struct step_time *time = &flow->facts->time;
    uint32_t steps = (uint32_t)(lane->step - output->steps);

    lane->watched = lane->wanted;
    time->ticks = time->shown;
    output->moments[output->moment_count++] = (struct moment){time->ticks, steps, steps + has_step};
    lane->full = output->moment_count == output->moment_limit;
}

/* Moves along a taken branch, to `next` with the given bias. */
HOT void take_branch(struct flow *flow, struct lane *lane, struct block *next, uint64_t bias)
{
    struct flow_facts *facts = flow->facts;
    struct block *block = lane->block;

    if (block->flags & lane->watched) {
        bool has_step = block->flags & lane->wanted;

        if (facts->time.shown > facts->time.ticks)
            output_moment(flow, lane, has_step);
        if (has_step) {
            *lane->step++ = (struct step){
                .from = lane->bias + block->last,
                .to = bias + next->start,
                .ticks = facts->time.ticks,
                .instructions = lane->instructions - facts->instructions.reported,
                .cycles = cycles_report(&facts->cycles, flow->settings->cycles),
                .instruction = block->last_instruction,
                .kinds = lane->kinds | lane->exact,
                .flags = block->flags | lane->flags,
            };
            facts->instructions.reported = lane->instructions;
            lane->full |= lane->step == lane->step_end;
        }
    }
    lane->exact = 0;
    lane->walked = block;
    lane->block = next;
    lane->bias = bias;
}

HOT bool can_finish_block(const struct lane *lane)
{
    return lane->instructions + lane->block->count < lane->quiet_until;
}

/* False, with nothing changed, if the stack has to grow first. */
HOT bool push_return(struct flow_state *state, const struct lane *lane)
{
    struct block *block = lane->block;

    if (RARELY(state->returns.count == state->returns.capacity))
        return false;
    state->returns.items[state->returns.count++] =
        (struct return_address){lane->bias + block->last + block->last_instruction->length, block};
    return true;
}

/* The time of such a branch is an estimate, which the phases make. */
HOT bool enters_user_space(const struct flow *flow, const struct lane *lane, uint64_t target)
{
    uint64_t kernel_start = flow->settings->kernel_start;

    return lane->bias + lane->block->last >= kernel_start && target < kernel_start;
}

/* Each of these follows the current block's branch, or changes nothing and returns false. */

HOT bool follow_direct(struct flow *flow, struct lane *lane)
{
    struct block *next = block_next(lane->block, EDGE_TAKEN);

    if (RARELY(!next) || (lane->block->end == BLOCK_CALL && !push_return(flow->state, lane)))
        return false;
    lane->instructions += lane->block->count;
    take_branch(flow, lane, next, lane->bias);
    return true;
}

HOT bool follow_conditional(struct flow *flow, struct lane *lane)
{
    bool taken = lane->outcomes >> 63;
    struct block *next = block_next(lane->block, taken ? EDGE_TAKEN : EDGE_ONWARD);

    if (RARELY(!next))
        return false;
    lane->outcomes <<= 1;
    lane->instructions += lane->block->count;
    show_time(flow, lane, taken);
    if (lane->watched & (taken ? BRANCH_TAKEN | BRANCH_CONDITIONAL : 0)) {
        take_branch(flow, lane, next, lane->bias);
    } else {
        lane->exact = 0;
        lane->walked = lane->block;
        lane->block = next;
    }
    return true;
}

HOT bool follow_compressed_return(struct flow *flow, struct lane *lane)
{
    struct flow_state *state = flow->state;

    if (RARELY(!state->returns.count || !(lane->outcomes >> 63) ||
               !flow->settings->return_compression))
        return false;

    struct return_address top = VECTOR_LAST(state->returns);
    struct block *next = top.caller ? block_next(top.caller, EDGE_ONWARD) : NULL;

    if (RARELY(!next || enters_user_space(flow, lane, top.ip)))
        return false;
    state->returns.count--;
    lane->outcomes <<= 1;
    lane->instructions += lane->block->count;
    show_time(flow, lane, true);
    take_branch(flow, lane, next, top.ip - next->start);
    return true;
}

HOT bool follow_indirect(struct flow *flow, struct lane *lane, uint64_t target, bool deferred)
{
    struct flow_state *state = flow->state;
    struct block *block = lane->block;
    struct block *next = block_find(flow->job->finder, flow->job->code, target,
                                    flow->facts->processor.code_is_guest);

    if (RARELY(!next || enters_user_space(flow, lane, target)) ||
        (block->end == BLOCK_INDIRECT_CALL && !push_return(state, lane)))
        return false;
    state->returns.count -= block->end == BLOCK_RETURN && state->returns.count;
    lane->instructions += block->count;
    if (!deferred)
        show_time(flow, lane, true);
    take_branch(flow, lane, next, target - next->start);
    return true;
}

HOT bool follow_deferred_tip(struct flow *flow, struct lane *lane)
{
    struct position *position = &flow->facts->position;
    size_t length = lane->at < lane->limit && starts_tip(*lane->at) ? tip_length(*lane->at) : 0;

    if (!length)
        return false;

    uint64_t target = tip_target(lane->at, length, position->last_ip);

    if (!follow_indirect(flow, lane, target, true))
        return false;
    position->last_ip = target;
    lane->at += length;
    return true;
}

/* These two use up a packet, or return the phase in which they had to stop. */

HOT enum flow_phase follow_tnt(struct flow *flow, struct lane *lane, uint64_t outcomes)
{
    lane->outcomes = outcomes;
    do {
        enum block_end end = lane->block->end;
        bool followed;

        if (RARELY(lane->full || !can_finish_block(lane)))
            followed = false;
        else if (end == BLOCK_CONDITIONAL)
            followed = follow_conditional(flow, lane);
        else if (end == BLOCK_JUMP || end == BLOCK_CALL)
            followed = follow_direct(flow, lane);
        else if (end == BLOCK_RETURN)
            followed = follow_compressed_return(flow, lane);
        else
            followed = end != BLOCK_OPEN && follow_deferred_tip(flow, lane);
        if (RARELY(!followed))
            return lane->outcomes == outcomes ? PHASE_TNT : PHASE_TNT_CONT;
    } while (lane->outcomes != NO_OUTCOMES);
    return PHASE_IN_SYNC;
}

HOT enum flow_phase follow_tip(struct flow *flow, struct lane *lane, uint64_t target)
{
    flow->facts->position.last_ip = target;
    while (!lane->full && can_finish_block(lane)) {
        enum block_end end = lane->block->end;

        if (end >= BLOCK_RETURN && end <= BLOCK_INDIRECT)
            return follow_indirect(flow, lane, target, false) ? PHASE_IN_SYNC : PHASE_TIP;
        if (end == BLOCK_CONDITIONAL || end == BLOCK_OPEN || !follow_direct(flow, lane))
            break;
    }
    return PHASE_TIP;
}

HOT void note_time(struct flow *flow, struct lane *lane, bool gave_time)
{
    struct flow_facts *facts = flow->facts;

    lane->time_hidden = true;
    if (!gave_time)
        return;
    facts->instructions.clock = lane->instructions;
    if (flow->settings->sampling == SAMPLING_TICKS) {
        facts->instructions.total = lane->instructions;
        lane->quiet_until = sampling_quiet_until(facts, flow->settings);
    }
}

HOT bool absorb_cyc(struct flow *flow, struct lane *lane)
{
    struct flow_facts *facts = flow->facts;
    uint64_t cycles;
    size_t length = read_short_cyc(lane->at, &cycles);

    if (RARELY(!length))
        return false;
    if (flow->settings->cycles != CYCLES_OFF) {
        if (RARELY(!facts->cycles.from_cyc))
            return false;
        cycles_add(&facts->cycles, cycles, true);
    }
    lane->cyc_end = lane->at += length;
    note_time(flow, lane, clock_cyc(&facts->clock, cycles));
    return true;
}

HOT void absorb_mtc(struct flow *flow, struct lane *lane)
{
    struct flow_facts *facts = flow->facts;
    const struct flow_settings *settings = flow->settings;
    const uint8_t *after = lane->at + 2;
    struct bytes ahead = {after, (size_t)(flow->data.data + flow->data.size - after)};
    bool gave_time = clock_mtc(&facts->clock, &settings->clock, lane->at[1],
                               lane->at == lane->cyc_end, ahead, CONTEXT_NO_BLOCK);

    if (gave_time && settings->cycles != CYCLES_OFF)
        cycles_estimate(&facts->cycles, settings->cycles, &facts->clock, &settings->clock, true);
    lane->at = after;
    note_time(flow, lane, gave_time);
}

/* The outcomes below the highest set bit, moved to the top and followed by a 1. */
HOT uint64_t align_outcomes(uint64_t stop_bit_and_outcomes)
{
    uint64_t marked = stop_bit_and_outcomes << 1 | 1;

    return marked << __builtin_clzll(marked) << 1;
}

HOT enum flow_phase follow_packets(struct flow *flow, struct lane *lane)
{
    enum flow_phase phase = PHASE_IN_SYNC;

    while (phase == PHASE_IN_SYNC && lane->at < lane->limit && !lane->full) {
        const uint8_t *at = lane->at;
        uint64_t tnt = *at >> 1;

        if (starts_short_tnt(*at)) {
            lane->at++;
        } else if (starts_cyc(*at)) {
            if (!absorb_cyc(flow, lane))
                break;
            continue;
        } else if (starts_tip(*at) && tip_length(*at)) {
            lane->at += tip_length(*at);
            phase = follow_tip(flow, lane,
                               tip_target(at, tip_length(*at), flow->facts->position.last_ip));
            continue;
        } else if (*at == OPCODE_MTC) {
            absorb_mtc(flow, lane);
            continue;
        } else if (*at == OPCODE_PAD) {
            lane->cyc_end += lane->at++ == lane->cyc_end;
            continue;
        } else if (*at == OPCODE_EXTENDED && at[1] == OPCODE_LONG_TNT && load_le(at + 2, 6) > 1) {
            tnt = load_le(at + 2, 6);
            lane->at += LONG_TNT_LENGTH;
        } else {
            break;
        }
        phase = follow_tnt(flow, lane, align_outcomes(tnt));
    }
    return phase;
}

/* Whether the next step depends on nothing but the branch itself. */
static bool is_plain(const struct flow *flow)
{
    const struct flow_facts *facts = flow->facts;
    const struct processor *processor = &facts->processor;

    return processor->enabled && !processor->transaction &&
           processor->guest.now == processor->pip_guest &&
           processor->guest.next == processor->pip_guest &&
           processor->code_is_guest == processor->pip_guest &&
           processor->interrupts.now == processor->interrupts.next &&
           processor->reported_cbr == facts->clock.cbr && facts->draft.kinds == STEP_BRANCH &&
           !facts->draft.flags && !facts->draft.lone_fup && !facts->waiting.announced &&
           !facts->must_report && !facts->new_trace;
}

static bool settings_allow(const struct flow *flow)
{
    const struct flow_settings *settings = flow->settings;

    return settings->branches && !settings->quick && !flow->job->observer &&
           settings->max_loops >= BLOCK_CHAIN_LIMIT &&
           !(settings->cyc_threshold && settings->cycles == CYCLES_EXACT) &&
           !(settings->sampling == SAMPLING_INSTRUCTIONS && settings->period == 1);
}

static uint32_t plain_kinds(const struct flow_facts *facts)
{
    return (facts->processor.code_is_guest ? STEP_FROM_GUEST | STEP_TO_GUEST : 0) |
           (facts->cycles.from_cyc ? 0 : STEP_EXACT_CYCLES);
}

static uint16_t plain_flags(const struct flow *flow)
{
    return flow->settings->event_trace && !flow->facts->draft.is_interruptible
               ? BRANCH_INTERRUPTS_OFF
               : 0;
}

/* The offset before which packets may be read inline. */
static size_t fast_limit(const struct flow *flow)
{
    const struct flow_job *job = flow->job;
    size_t limit = flow->data.size > PACKET_MAX_LENGTH ? flow->data.size - PACKET_MAX_LENGTH : 0;

    if (!job->pause_offset || flow->facts->cursor.pieces_opened <= job->pause_piece)
        return limit;
    if (flow->facts->cursor.pieces_opened > job->pause_piece + 1)
        return 0;
    return job->pause_offset < limit ? job->pause_offset : limit;
}

static __attribute__((noinline)) void run_lane(struct flow *flow, struct place place, size_t limit)
{
    struct flow_facts *facts = flow->facts;
    struct flow_output *output = flow->output;
    const uint8_t *at = flow->data.data + facts->cursor.offset;
    uint16_t flags = plain_flags(flow);
    uint16_t wanted = facts->processor.code_is_guest || flags & flow->settings->wanted
                          ? UINT16_MAX
                          : flow->settings->wanted;
    struct lane lane = {
        .at = at,
        .limit = flow->data.data + limit,
        .cyc_end = facts->cursor.after_cyc ? at : flow->data.data + flow->data.size,
        .block = place.block,
        .bias = place.bias,
        .instructions = facts->instructions.total,
        .quiet_until = sampling_quiet_until(facts, flow->settings),
        .step = output->steps + output->step_count,
        .step_end = output->steps + output->step_limit,
        .kinds = STEP_BRANCH | plain_kinds(facts),
        .flags = flags,
        .wanted = wanted,
        .watched = facts->time.shown > facts->time.ticks ? UINT16_MAX : wanted,
        .time_hidden = true,
    };

    facts->phase = follow_packets(flow, &lane);
    facts->cursor.offset = (size_t)(lane.at - flow->data.data);
    facts->cursor.after_cyc = lane.at == lane.cyc_end;
    facts->position.ip = lane.bias + lane.block->start;
    facts->position.outcomes = lane.outcomes;
    facts->position.tip_suppressed = false;
    facts->instructions.total = lane.instructions;
    if (lane.walked) {
        facts->draft.walked.instruction = lane.walked->last_instruction;
        facts->draft.walked.flags = lane.walked->flags;
    }
    flow->state->place =
        (struct place){.block = lane.block, .bias = lane.bias, .ip = facts->position.ip};
    output->step_count = (size_t)(lane.step - output->steps);
}

void run_fast(struct flow *flow)
{
    const struct flow_facts *facts = flow->facts;

    if (!settings_allow(flow) || !is_plain(flow) || !facts->position.has_last_ip ||
        facts->cursor.context != CONTEXT_NO_BLOCK)
        return;

    size_t limit = fast_limit(flow);

    if (facts->cursor.offset >= limit)
        return;

    struct place place = find_place(flow);

    if (place.block && place.index == 0)
        run_lane(flow, place, limit);
}

void repeat_instruction_samples(struct flow *flow)
{
    struct flow_facts *facts = flow->facts;
    struct flow_output *output = flow->output;
    struct place *place = &flow->state->place;
    bool walking = facts->phase >= PHASE_TNT && facts->phase <= PHASE_TIP_PGD;

    if (flow->settings->sampling != SAMPLING_INSTRUCTIONS || flow->settings->period != 1 ||
        !walking || !place->block || place->ip != facts->position.ip || flow_output_full(output) ||
        !is_plain(flow))
        return;

    const struct block *block = place->block;
    struct step step = {.from = place->ip,
                        .ticks = facts->time.ticks,
                        .instructions = 1,
                        .kinds = STEP_INSTRUCTION | plain_kinds(facts),
                        .flags = plain_flags(flow)};
    size_t index = place->index;
    size_t count = output->step_count;

    for (; index + 1 < block->count && count < output->step_limit; index++) {
        step.instruction = block->instructions[index];
        output->steps[count++] = step;
        step.from += step.instruction->length;
    }
    if (!step.instruction)
        return;
    facts->instructions.total += count - output->step_count;
    facts->instructions.reported = facts->instructions.period = facts->instructions.total;
    facts->draft.walked.instruction = step.instruction;
    facts->draft.walked.flags = 0;
    facts->position.ip = place->ip = step.from;
    place->index = (uint16_t)index;
    output->step_count = count;
}
