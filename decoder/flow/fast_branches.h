/*
 * How the fast path follows each kind of branch. Private to fast.c. Each follow_*() function either
 * does exactly what the state machine would, or changes nothing and returns false.
 */
#pragma once

#include "decoder/base/hints.h"
#include "decoder/flow/walk.h"

/* Which steps are output. */
enum fast_output {
    WANTED_BRANCHES,
    OUTWARD_BRANCHES, /* the same, for profiles, which want those with BRANCH_OUTWARD */
    EVERY_BRANCH,
    EVERY_INSTRUCTION,
    TARGETS, /* of TIP packets, in quick mode, unless they are omitted */
};

/*
 * Set in `stop_flags` when the time has changed. The first two bits match any branch, so the next
 * one is looked at. The third is no branch flag, so `stop_flags > UINT16_MAX` tests for this.
 */
#define TIME_UPDATE_DUE (BRANCH_TAKEN | BRANCH_CONDITIONAL | 1U << 16)

/* The part of the state that the loop changes most, kept where it can live in registers. */
struct fast_path {
    /* Constants, for each of which the compiler makes a copy of the loop. */
    enum fast_output output;
    bool counts_cycles;

    struct flow *flow;
    struct flow_state *state;
    const uint8_t *at, *limit; /* the next packet, and where to stop reading */
    const uint8_t *cyc_end;    /* where the last CYC ended */
    struct block *block;       /* starts at the IP */
    struct block *walked;      /* the block before it, if any */
    uint64_t bias;             /* what the block's addresses count from */
    uint64_t tnt_bits;
    struct path path;
    uint64_t instructions, reported; /* as in struct instruction_counters */
    uint64_t cycles;                 /* for the next step, and counted as reported already */
    uint64_t instruction_limit;      /* the loop stops before `instructions` would reach this */
    struct step *step, *step_end;
    uint64_t kinds_and_flags; /* that every step has */
    uint32_t exact;           /* STEP_EXACT_CYCLES, if it holds for the branch being followed */
    uint32_t stop_flags;      /* the wanted flags, and perhaps TIME_UPDATE_DUE */
    uint16_t wanted;          /* flags that make a branch a step */
    bool time_unapplied;      /* the clock may be ahead of the time applied to steps */
};

ALWAYS_INLINE bool leaves_branches_out(enum fast_output output)
{
    return output == WANTED_BRANCHES || output == OUTWARD_BRANCHES;
}

/* A comparison with NO_TNT_BITS would take a register. */
ALWAYS_INLINE bool has_tnt_bits(const struct fast_path *fast)
{
    return fast->tnt_bits << 1;
}

ALWAYS_INLINE bool can_finish_block(const struct fast_path *fast)
{
    return fast->instructions + fast->block->count < fast->instruction_limit;
}

/* Lowers both limits of the loop, so that a full output needs no test of its own there. */
ALWAYS_INLINE void stop_if(struct fast_path *fast, bool full)
{
    if (HARDLY_EVER(full)) {
        KEEP_AS_BRANCH();
        fast->instruction_limit = 0;
        fast->limit = fast->at;
    }
}

/* Fills the next step. It is output only if the caller then moves `fast->step` on. */
ALWAYS_INLINE void fill_step(struct fast_path *fast, uint64_t from, uint64_t to,
                             const struct instruction_bytes *instruction, uint32_t kinds,
                             uint16_t flags)
{
    struct step *step = fast->step;

#ifdef __x86_64__
    /* Another core read these cache lines last, so ask for them well before they are written. */
    __asm__("prefetchw %c1(%0)" : : "r"(step), "i"(10 * sizeof(*step)));
#endif
    step->from = from;
    step->to = to;
    step->ticks = fast->state->time.ticks;
    step->instructions =
        fast->output == EVERY_INSTRUCTION ? 1 : fast->instructions - fast->reported;
    step->cycles = fast->counts_cycles ? fast->cycles : 0;
    fast->cycles = 0;
    step->instruction = instruction;
    step->detail = NULL;
    step->kinds_and_flags = fast->kinds_and_flags | STEP_KINDS_AND_FLAGS(kinds, flags);
    if (fast->output == OUTWARD_BRANCHES)
        step->kinds_and_flags |= (uint64_t)fast->path.taken << 48;
}

/* Counts the instructions of the current block, and outputs those before its branch if asked to. */
ALWAYS_INLINE void pass_block(struct fast_path *fast)
{
    const struct block *block = fast->block;
    uint64_t ip = fast->bias + block->start;

    fast->instructions += block->count;
    for (size_t index = 0; fast->output == EVERY_INSTRUCTION && index + 1 < block->count; index++) {
        fill_step(fast, ip, 0, block->instructions[index], 0, 0);
        ip += block->instructions[index]->length;
        fast->step++;
    }
}

/* The walk has reached the branch of a packet. `makes_step` says whether it is taken or sampled. */
ALWAYS_INLINE void apply_time(struct fast_path *fast, bool makes_step)
{
    struct flow_state *state = fast->state;

    if (!fast->time_unapplied)
        return;
    fast->time_unapplied = false;
    flow_apply_time(state);
    if (state->time.applied > state->time.ticks)
        fast->stop_flags |= TIME_UPDATE_DUE;
    if (fast->counts_cycles && state->cycles.exact_for_next) {
        state->cycles.exact_for_next = false;
        state->cycles.last_exact = makes_step ? state->cycles.total : state->cycles.last_exact;
        fast->exact = makes_step ? STEP_EXACT_CYCLES : 0;
    }
    if (fast->counts_cycles)
        fast->cycles += cycles_report(&state->cycles, fast->flow->settings->cycles);
}

ALWAYS_INLINE void output_time_update(struct fast_path *fast, bool has_step)
{
    struct flow_output *output = fast->flow->output;
    uint64_t ticks = fast->state->time.ticks = fast->state->time.applied;
    uint32_t steps_before = (uint32_t)(fast->step - output->steps);

    fast->stop_flags = fast->wanted;
    flow_output_time_update(output,
                            (struct time_update){ticks, steps_before, steps_before + has_step});
    stop_if(fast, output->time_update_count == output->time_update_limit);
}

/* Whether the branch being followed is a step because the time has changed. */
ALWAYS_INLINE bool must_report_time(const struct fast_path *fast)
{
    return fast->output != WANTED_BRANCHES && fast->stop_flags > UINT16_MAX &&
           fast->flow->settings->reports_time;
}

/* For a branch that has one of the `stop_flags`. */
ALWAYS_INLINE void output_branch(struct fast_path *fast, uint64_t to, bool taken)
{
    const struct block *block = fast->block;

    if (fast->stop_flags > UINT16_MAX) {
        bool has_step = !leaves_branches_out(fast->output) || block->flags & fast->wanted ||
                        must_report_time(fast);

        output_time_update(fast, has_step);
        if (!has_step)
            return;
    }
    fill_step(fast, fast->bias + block->last, taken ? to : 0, block->last_instruction,
              (taken && fast->output == EVERY_INSTRUCTION ? STEP_BRANCH : 0) |
                  (fast->counts_cycles ? fast->exact : 0),
              block->flags);
    fast->reported = fast->instructions;
    fast->path = (struct path){0};
    stop_if(fast, ++fast->step == fast->step_end);
}

/* For a jump within a function that has one of the `stop_flags`, and yet is no step. */
ALWAYS_INLINE void pass_inner_jump(struct fast_path *fast)
{
    if (fast->stop_flags > UINT16_MAX)
        output_time_update(fast, false);
}

ALWAYS_INLINE bool joins_path(const struct fast_path *fast)
{
    return fast->output == OUTWARD_BRANCHES && path_can_take(fast->path, fast->block) &&
           !must_report_time(fast);
}

ALWAYS_INLINE void move_to(struct fast_path *fast, struct block *next)
{
    fast->exact = 0;
    fast->walked = fast->block;
    fast->block = next;
}

ALWAYS_INLINE void take_branch(struct fast_path *fast, struct block *next, uint64_t to)
{
    if (!leaves_branches_out(fast->output) || fast->block->flags & fast->stop_flags) {
        if (joins_path(fast))
            pass_inner_jump(fast);
        else
            output_branch(fast, to, true);
    }
    move_to(fast, next);
}

/* A return or an indirect branch. Where functions are known, each has BRANCH_OUTWARD. */
ALWAYS_INLINE void take_outward_branch(struct fast_path *fast, struct block *next, uint64_t to)
{
    if (fast->output != WANTED_BRANCHES || fast->block->flags & fast->stop_flags)
        output_branch(fast, to, true);
    move_to(fast, next);
}

/* False, with nothing changed, if the stack has to grow first. */
ALWAYS_INLINE bool push_return(const struct fast_path *fast)
{
    struct flow_state *state = fast->state;

    if (UNLIKELY(state->returns.count == state->returns.capacity))
        return false;

    struct return_address *top = &state->returns.items[state->returns.count++];

    top->ip = fast->bias + fast->block->last + fast->block->last_length;
    top->caller = fast->block;
    return true;
}

/* An entry to user space has an estimated time, and one to the scheduler is a special step. */
ALWAYS_INLINE bool needs_handler(const struct fast_path *fast, uint64_t target)
{
    const struct flow_settings *settings = fast->flow->settings;

    if (target >= settings->kernel_start)
        return is_scheduler_entry(settings, target);
    return fast->bias + fast->block->last >= settings->kernel_start;
}

ALWAYS_INLINE bool follow_direct(struct fast_path *fast)
{
    struct block *next = block_next(fast->block, EDGE_TAKEN);

    if (UNLIKELY(!next) || (fast->block->end == BLOCK_CALL && !push_return(fast)))
        return false;
    pass_block(fast);
    take_branch(fast, next, fast->bias + next->start);
    return true;
}

/* Whether a branch is taken is hard to predict, so the usual cases do not branch on it. */
ALWAYS_INLINE void output_if_taken(struct fast_path *fast, const struct block *next, uint64_t taken)
{
    const struct block *block = fast->block;

    fill_step(fast, fast->bias + block->last, fast->bias + next->start, block->last_instruction, 0,
              block->flags);
    fast->reported += (fast->instructions - fast->reported) & -taken;
    fast->step += taken;
    stop_if(fast, fast->step == fast->step_end);
}

/* It is not taken, or has none of the `stop_flags`. */
ALWAYS_INLINE void pass_unwanted_conditional(struct fast_path *fast, const struct block *next)
{
    struct path path = fast->path;

    if (must_report_time(fast)) {
        output_branch(fast, fast->bias + next->start, true);
        fast->step[-1].kinds &= ~(uint32_t)STEP_BRANCH;
    }
    path.length += fast->block->keeps_jumps;
    fast->path = path;
}

ALWAYS_INLINE bool follow_conditional(struct fast_path *fast)
{
    const struct block *block = fast->block;
    uint64_t taken = fast->tnt_bits >> 63;
    struct block *next = block_next(fast->block, (enum block_edge)taken);

    if (UNLIKELY(!next))
        return false;
    fast->tnt_bits <<= 1;
    pass_block(fast);
    apply_time(fast, taken || fast->output == EVERY_INSTRUCTION);
    if (fast->output == EVERY_INSTRUCTION) {
        output_branch(fast, fast->bias + next->start, taken);
    } else if (fast->output == EVERY_BRANCH && !fast->counts_cycles &&
               fast->stop_flags <= UINT16_MAX) {
        output_if_taken(fast, next, taken);
    } else if (!(fast->stop_flags & block->flags & -taken)) {
        pass_unwanted_conditional(fast, next);
    } else if (joins_path(fast)) {
        path_add(&fast->path, true);
        pass_inner_jump(fast);
    } else {
        output_branch(fast, fast->bias + next->start, true);
    }
    move_to(fast, next);
    return true;
}

/* Most of a trace is conditional branches that make no step, so they have a loop to themselves. */
ALWAYS_INLINE void pass_silent_conditionals(struct fast_path *fast)
{
    while (fast->block->end == BLOCK_CONDITIONAL) {
        struct block *next = block_next(fast->block, (enum block_edge)(fast->tnt_bits >> 63));

        if (UNLIKELY(!next || fast->block->flags & fast->stop_flags || !can_finish_block(fast)))
            break;
        fast->tnt_bits <<= 1;
        pass_block(fast);
        move_to(fast, next);
        if (!has_tnt_bits(fast))
            break;
    }
}

/* So have those on a path, with the direct jumps among them. */
ALWAYS_INLINE void pass_path(struct fast_path *fast)
{
    while (has_tnt_bits(fast) && path_can_take(fast->path, fast->block)) {
        bool is_conditional = fast->block->end == BLOCK_CONDITIONAL;
        uint64_t taken = fast->tnt_bits >> 63;
        struct block *next = block_next(fast->block, (enum block_edge)taken);

        if (UNLIKELY(!next || !can_finish_block(fast)))
            break;
        fast->tnt_bits <<= is_conditional;
        fast->path.taken |= (uint32_t)(taken & is_conditional) << fast->path.length;
        fast->path.length += is_conditional;
        pass_block(fast);
        move_to(fast, next);
    }
}

ALWAYS_INLINE bool follow_compressed_return(struct fast_path *fast)
{
    struct flow_state *state = fast->state;

    if (UNLIKELY(!state->returns.count || !(fast->tnt_bits >> 63) ||
                 !fast->flow->settings->return_compression))
        return false;

    struct return_address top = VECTOR_LAST(state->returns);
    struct block *next = top.caller ? block_next(top.caller, EDGE_FALL_THROUGH) : NULL;

    if (UNLIKELY(!next || needs_handler(fast, top.ip)))
        return false;
    state->returns.count--;
    fast->tnt_bits <<= 1;
    pass_block(fast);
    apply_time(fast, true);
    take_outward_branch(fast, next, top.ip);
    fast->bias = top.ip - next->start;
    return true;
}

/* A profile wants no step for a jump within a function, as in a switch statement. */
ALWAYS_INLINE void take_indirect_branch(struct fast_path *fast, struct block *next, uint64_t to)
{
    if (fast->output != OUTWARD_BRANCHES || must_report_time(fast) ||
        !block_jumps_inside(fast->block, fast->bias + fast->block->last, to)) {
        take_outward_branch(fast, next, to);
        return;
    }
    pass_inner_jump(fast);
    move_to(fast, next);
}

/* `deferred` says that the TIP came after a TNT whose bits are not used up yet. */
ALWAYS_INLINE bool follow_indirect(struct fast_path *fast, uint64_t target, bool deferred)
{
    const struct flow_job *job = fast->flow->job;
    struct flow_state *state = fast->state;
    enum block_end end = fast->block->end;
    struct block *next = block_find(job->finder, job->code, &state->space, target);

    if (UNLIKELY(!next || needs_handler(fast, target)) ||
        (end == BLOCK_INDIRECT_CALL && !push_return(fast)))
        return false;
    state->returns.count -= end == BLOCK_RETURN && state->returns.count;
    pass_block(fast);
    if (!deferred)
        apply_time(fast, true);
    take_indirect_branch(fast, next, target);
    fast->bias = target - next->start;
    return true;
}
