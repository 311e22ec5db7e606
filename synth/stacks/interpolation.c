/*
 * Steps are copied a few hundred at a time, and the readings among them are listed. A copy has the
 * thread's total of instructions, and in place of its ticks the index of the reading before it. A
 * second loop turns those into its share. With CYC there is a reading every step or two, so neither
 * loop branches on that.
 */
#include "synth/stacks/interpolation.h"

#include "synth/stacks/stalls.h"
#include "synth/stacks/steps.h"
#include "synth/stacks/transfer.h"

#include <string.h>

enum {
    STEPS_AT_ONCE = 256,
    /* More steps than this between two readings are not held: those before take no time. */
    HELD_STEP_LIMIT = 1 << 19,
    PACKET_INSTRUCTIONS = 128, /* more than one TNT packet usually spans */
};

struct readings {
    struct reading items[STEPS_AT_ONCE + 2];
    size_t last; /* its index */
};

/* What a copy leaves to do. */
enum interval_end {
    INTERVAL_OPEN,
    INTERVAL_SLOW, /* the last copy is a reading, and perhaps the end of a stall */
    INTERVAL_CUT,  /* the trace stops, or something other than traced code comes next */
};

static struct reading totals_of(const struct call_stack *stack)
{
    return (struct reading){stack->now.instructions, stack->now.cycles, stack->ticks};
}

/* A branch that stays inside its function matters only for its reading and its instructions. */
ALWAYS_INLINE bool is_inner_branch(const struct step *step)
{
    return !(step->kinds_and_flags &
             STEP_KINDS_AND_FLAGS(~(STEP_BRANCH | STEP_EXACT_CYCLES), ~INNER_JUMP_FLAGS));
}

/* True of every step that begins or leaves the trace, or goes from the kernel to user space. */
ALWAYS_INLINE bool may_be_unusual(const struct step *step)
{
    const uint64_t unusual = STEP_KINDS_AND_FLAGS(
        STEP_ERROR | STEP_NEW_TRACE, BRANCH_TRACE_BEGIN | BRANCH_TRACE_END | BRANCH_VMENTRY);

    return HARDLY_EVER(step->kinds_and_flags & unusual) || HARDLY_EVER(!step->from) ||
           HARDLY_EVER(!step->to) || HARDLY_EVER((step->from & ~step->to) >> 63);
}

/* Without CYC, the time of a return to user space is the decoder's guess. */
static bool has_estimated_time(const struct call_model *model, const struct step *step)
{
    return !model->timing.has_cyc && step->to && (step->from & ~step->to) >> 63;
}

/* Whether the step, which is unusual or comes after a long time, is the last of its interval. */
static enum interval_end end_at(const struct step *step, bool is_reading,
                                const struct reading *before, const struct reading *after)
{
    return is_reading && may_be_stall(before, after) ? INTERVAL_SLOW
           : leaves_trace(step)                      ? INTERVAL_CUT
                                                     : INTERVAL_OPEN;
}

/* Returns the first step that it has not copied. */
ALWAYS_INLINE const struct step *
copy_steps(const struct call_model *model, struct untimed_steps *untimed, struct readings *readings,
           const struct step *step, const struct step *end, enum interval_end *why, bool timed)
{
    struct step *copy = untimed->steps.items + untimed->steps.count;
    uint64_t instructions = untimed->latest.instructions, cycles = untimed->latest.cycles,
             ticks = untimed->latest.ticks;
    size_t index = 0;

    for (; step < end; step++) {
        struct reading *last = &readings->items[index];
        /* A trace without time may still count cycles. */
        bool is_reading = timed ? step->ticks > ticks : step->cycles > 0;
        bool is_unusual = may_be_unusual(step) || HARDLY_EVER(step->ticks > ticks + SHORTEST_STALL);

        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
        if (is_unusual && may_follow_untraced_code(step)) {
            *why = INTERVAL_CUT;
            break;
        }
        last[1].instructions = instructions += step->instructions;
        last[1].cycles = cycles += step->cycles;
        last[1].ticks = ticks = step->ticks > ticks ? step->ticks : ticks;
        *copy = *step;
        copy->instructions = instructions;
        copy->ticks = index;
        if (is_unusual) {
            is_reading &= !has_estimated_time(model, step);
            *why = end_at(step, is_reading, last, last + 1);
            if (*why != INTERVAL_OPEN) {
                copy++, step++;
                break;
            }
        }
        index += is_reading;
        copy += !is_inner_branch(step);
    }
    readings->last = index;
    untimed->latest = (struct reading){instructions, cycles, ticks};
    untimed->steps.count = (size_t)(copy - untimed->steps.items);
    return step;
}

/* Fractions count in units of 2^-64. The largest stands for 1, and gives all of `after`. */
ALWAYS_INLINE uint64_t part_between(uint64_t before, uint64_t after, uint64_t fraction)
{
    __extension__ unsigned __int128 part = (unsigned __int128)(after - before + 1) * fraction;

    return before + (uint64_t)(part >> 64);
}

/* Turns a copy back into a step. `totals` moves on from the step before to this one. */
ALWAYS_INLINE void give_share(struct step *step, struct reading *totals,
                              const struct reading *before, uint64_t fraction)
{
    struct reading own = {step->instructions,
                          part_between(before[0].cycles, before[1].cycles, fraction),
                          part_between(before[0].ticks, before[1].ticks, fraction)};

    step->instructions = own.instructions - totals->instructions;
    step->cycles = own.cycles - totals->cycles;
    step->ticks = own.ticks;
    *totals = own;
}

/* The first `count` steps have gone. Only the few after a slow interval can still have copies. */
static void drop_kept_copies(struct untimed_steps *untimed, size_t count)
{
    untimed->instructions.count -=
        count < untimed->instructions.count ? count : untimed->instructions.count;
    for (size_t index = 0; index < untimed->instructions.count; index++) {
        untimed->instructions.items[index] = untimed->instructions.items[index + count];
        if (untimed->steps.items[index].instruction)
            untimed->steps.items[index].instruction = &untimed->instructions.items[index];
    }
    if (!untimed->instructions.count)
        arena_free(&untimed->details);
}

/* The first `count` held steps have their shares. */
static void follow_shared(struct call_model *model, struct call_stack *stack,
                          const struct readings *readings, size_t count)
{
    struct untimed_steps *untimed = &stack->untimed;

    untimed->last_reading = readings->items[readings->last];
    if (count) {
        model->readings = readings->items;
        model->reading_count = readings->last + 1;
        follow_steps(model, stack, untimed->steps.items, untimed->steps.items + count);
        model->reading_count = 0;
        untimed->steps.count -= count;
        memmove(untimed->steps.items, untimed->steps.items + count,
                untimed->steps.count * sizeof(struct step));
        drop_kept_copies(untimed, count);
    }
    /* Those that are left have the last reading before them, which will be the first next time. */
    for (size_t index = untimed->steps.count; index-- > 0 && untimed->steps.items[index].ticks;)
        untimed->steps.items[index].ticks = 0;
}

/* Follows the held steps that lie before the last of the readings. */
static void follow_evenly(struct call_model *model, struct call_stack *stack,
                          const struct readings *readings)
{
    uint64_t each[COUNT_OF(readings->items)]; /* the fraction of one instruction */
    struct step *first = stack->untimed.steps.items, *step = first;
    const struct step *end = first + stack->untimed.steps.count;
    struct reading totals = totals_of(stack);

    for (size_t index = 0; index < readings->last; index++) {
        const struct reading *before = &readings->items[index];
        int64_t instructions = (int64_t)(before[1].instructions - before->instructions);

        /* A division of doubles is the faster on many processors. This one never rounds up. */
        each[index] =
            (uint64_t)(int64_t)(0x1.ffffffffffffp62 / (double)(instructions + !instructions)) << 1;
    }
    for (const size_t last = readings->last; step < end && step->ticks < last; step++) {
        const struct reading *before = &readings->items[step->ticks];
        uint64_t left = before[1].instructions - step->instructions;

        give_share(step, &totals, before, UINT64_MAX - left * each[step->ticks]);
    }
    follow_shared(model, stack, readings, (size_t)(step - first));
}

/* Follows the held steps that lie before `end`, as if that were a reading. */
static void close_interval(struct call_model *model, struct call_stack *stack, struct reading end)
{
    struct readings readings;

    readings.items[0] = stack->untimed.last_reading;
    readings.items[1] = end;
    readings.last = 1;
    follow_evenly(model, stack, &readings);
}

static void close_slow_interval(struct call_model *model, struct call_stack *stack)
{
    struct untimed_steps *untimed = &stack->untimed;
    struct stall stall;

    if (find_stall(model, stack, &stall)) {
        const struct reading ends[] = {untimed->last_reading, untimed->slow_end};
        struct reading totals = totals_of(stack);
        struct readings readings;

        for (struct step *step = untimed->steps.items;
             step < untimed->steps.items + untimed->slow_count; step++)
            give_share(step, &totals, ends, stall_fraction(model, stack, &stall, step));
        readings.items[0] = untimed->last_reading;
        readings.items[1] = untimed->slow_reading;
        readings.items[2] = untimed->slow_end;
        readings.last = 2;
        follow_shared(model, stack, &readings, untimed->slow_count);
    } else {
        for (size_t index = untimed->slow_count; index < untimed->steps.count; index++)
            untimed->steps.items[index].ticks = 1;
        close_interval(model, stack, untimed->slow_end);
    }
    untimed->slow_count = 0;
}

static bool is_near_branch(const struct step *step)
{
    unsigned flags = transfer_flags(step);

    return step->from && step->to && !(step->kinds & (STEP_ERROR | STEP_NEW_TRACE)) &&
           (!flags || flags == BRANCH_CALL || flags == BRANCH_RETURN);
}

/*
 * The MTC packets of a stall come ahead of the TNT packet that is being filled, and so seem to
 * belong to an earlier branch. A slow interval stays open for the steps that may share that packet.
 */
static bool may_share_packet(const struct untimed_steps *untimed, const struct step *step)
{
    return is_near_branch(step) && step->ticks <= untimed->slow_reading.ticks &&
           untimed->latest.instructions + step->instructions - untimed->slow_reading.instructions <=
               PACKET_INSTRUCTIONS;
}

/* Gives the steps that were dropped last one that stands for them. */
static void cut_interval(struct call_model *model, struct call_stack *stack)
{
    struct untimed_steps *untimed = &stack->untimed;

    if (untimed->slow_count)
        close_slow_interval(model, stack);

    uint64_t shown =
        untimed->steps.count ? VECTOR_LAST(untimed->steps).instructions : stack->now.instructions;

    if (untimed->latest.instructions != shown)
        VECTOR_PUSH(untimed->steps, (struct step){.from = untimed->latest_ip,
                                                  .instructions = untimed->latest.instructions,
                                                  .kinds = STEP_INSTRUCTION});
    close_interval(model, stack, untimed->latest);
}

/* What the held steps point to is valid only until the caller returns. */
static void keep_pointers_valid(struct untimed_steps *untimed)
{
    size_t first = untimed->instructions.count, capacity = untimed->instructions.capacity;

    VECTOR_RESERVE(untimed->instructions, untimed->steps.count - first);
    untimed->instructions.count = untimed->steps.count;
    for (size_t index = untimed->instructions.capacity == capacity ? first : 0;
         index < untimed->steps.count; index++) {
        struct step *step = &untimed->steps.items[index];

        if (index >= first && step->instruction)
            untimed->instructions.items[index] = *step->instruction;
        if (index >= first && step->detail)
            step->detail = arena_copy(&untimed->details, step->detail, sizeof(*step->detail));
        if (step->instruction)
            step->instruction = &untimed->instructions.items[index];
    }
}

/* Returns the first step that it has not taken. */
static const struct step *take_running_steps(struct call_model *model, struct call_stack *stack,
                                             const struct step *first, const struct step *end)
{
    struct untimed_steps *untimed = &stack->untimed;
    enum interval_end why = INTERVAL_OPEN;
    struct readings readings;

    if (untimed->slow_count && !may_share_packet(untimed, first))
        close_slow_interval(model, stack);

    size_t count = untimed->slow_count ? 1 : (size_t)(end - first);
    size_t room = HELD_STEP_LIMIT - untimed->steps.count;
    bool leaves_rep = untimed->slow_count && !is_inner_branch(first) &&
                      enters_rep(model, stack, &VECTOR_LAST(untimed->steps));

    if (!untimed->in_use)
        untimed->last_reading = untimed->latest = totals_of(stack);
    untimed->in_use = true;
    count = count < STEPS_AT_ONCE ? count : STEPS_AT_ONCE;
    count = count < room ? count : room;
    VECTOR_RESERVE(untimed->steps, count);
    readings.items[0] = untimed->last_reading;
    end = model->timing.timed
              ? copy_steps(model, untimed, &readings, first, first + count, &why, true)
              : copy_steps(model, untimed, &readings, first, first + count, &why, false);
    untimed->latest_ip = end[-1].from;
    follow_evenly(model, stack, &readings);
    if (why == INTERVAL_SLOW || leaves_rep) {
        if (!leaves_rep)
            untimed->slow_reading = untimed->latest;
        untimed->slow_count = untimed->steps.count;
        untimed->slow_end = untimed->latest;
        if (!spans_mtc_periods(model, untimed) || !is_near_branch(end - 1) ||
            holds_rep(model, stack))
            close_slow_interval(model, stack);
    }
    if (why == INTERVAL_CUT || untimed->steps.count == HELD_STEP_LIMIT)
        cut_interval(model, stack);
    return end;
}

void follow_with_time(struct call_model *model, struct call_stack *stack, const struct step *step,
                      const struct step *end)
{
    while (step < end) {
        if (is_running(stack) && !may_follow_untraced_code(step)) {
            step = take_running_steps(model, stack, step, end);
            continue;
        }
        flush_untimed_steps(model, stack);

        uint64_t before = stack->ticks;

        follow_steps(model, stack, step, step + 1);
        stack->unusual_ticks += stack->ticks - before;
        step++;
    }
    if (!is_running(stack))
        flush_untimed_steps(model, stack);
    else if (stack->untimed.steps.count)
        keep_pointers_valid(&stack->untimed);
}

void flush_untimed_steps(struct call_model *model, struct call_stack *stack)
{
    if (!stack->untimed.in_use)
        return;
    cut_interval(model, stack);
    untimed_steps_free(&stack->untimed);
}

void untimed_steps_free(struct untimed_steps *untimed)
{
    VECTOR_FREE(untimed->steps);
    VECTOR_FREE(untimed->instructions);
    arena_free(&untimed->details);
    untimed->in_use = false;
}

uint64_t last_reading(const struct call_stack *stack)
{
    const struct call_model *model = stack->model;
    size_t low = 0, high = model->reading_count;

    if (!high)
        return stack->now.nanoseconds;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (model->readings[middle].instructions <= stack->now.instructions)
            low = middle;
        else
            high = middle;
    }
    return scale_ticks(&model->time_scale, model->readings[low].ticks);
}
