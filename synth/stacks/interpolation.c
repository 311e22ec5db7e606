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
    return !(step->traits & STEP_TRAITS(~(STEP_BRANCH | STEP_EXACT_CYCLES), ~INNER_JUMP_FLAGS));
}

/* True of every step that begins or leaves the trace, or goes from the kernel to user space. */
ALWAYS_INLINE bool may_be_unusual(const struct step *step)
{
    const uint64_t traits = STEP_TRAITS(STEP_ERROR | STEP_NEW_TRACE,
                                        BRANCH_TRACE_BEGIN | BRANCH_TRACE_END | BRANCH_VMENTRY);

    return HARDLY_EVER(step->traits & traits) || HARDLY_EVER(!step->from) ||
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
ALWAYS_INLINE const struct step *copy_steps(const struct call_model *model, struct held_steps *held,
                                            struct readings *readings, const struct step *step,
                                            const struct step *end, enum interval_end *why,
                                            bool timed)
{
    struct step *copy = held->steps.items + held->steps.count;
    uint64_t instructions = held->latest.instructions, cycles = held->latest.cycles,
             ticks = held->latest.ticks;
    size_t index = 0;

    for (; step < end; step++) {
        struct reading *last = &readings->items[index];
        /* A trace without time may still count cycles. */
        bool is_reading = timed ? step->ticks > ticks : step->cycles > 0;
        bool is_unusual = may_be_unusual(step) || HARDLY_EVER(step->ticks > ticks + SHORTEST_STALL);

        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
        if (is_unusual && is_edge(step)) {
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
    held->latest = (struct reading){instructions, cycles, ticks};
    held->steps.count = (size_t)(copy - held->steps.items);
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
static void drop_kept_copies(struct held_steps *held, size_t count)
{
    held->instructions.count -= count < held->instructions.count ? count : held->instructions.count;
    for (size_t index = 0; index < held->instructions.count; index++) {
        held->instructions.items[index] = held->instructions.items[index + count];
        if (held->steps.items[index].instruction)
            held->steps.items[index].instruction = &held->instructions.items[index];
    }
    if (!held->instructions.count)
        arena_free(&held->details);
}

/* The first `count` held steps have their shares. */
static void follow_shared(struct call_model *model, struct call_stack *stack,
                          const struct readings *readings, size_t count)
{
    struct held_steps *held = &stack->held;

    held->last_reading = readings->items[readings->last];
    if (count) {
        model->readings = readings->items;
        model->reading_count = readings->last + 1;
        follow_steps(model, stack, held->steps.items, held->steps.items + count);
        model->reading_count = 0;
        held->steps.count -= count;
        memmove(held->steps.items, held->steps.items + count,
                held->steps.count * sizeof(struct step));
        drop_kept_copies(held, count);
    }
    /* Those that are left have the last reading before them, which will be the first next time. */
    for (size_t index = held->steps.count; index-- > 0 && held->steps.items[index].ticks;)
        held->steps.items[index].ticks = 0;
}

/* Follows the held steps that lie before the last of the readings. */
static void follow_evenly(struct call_model *model, struct call_stack *stack,
                          const struct readings *readings)
{
    uint64_t each[COUNT_OF(readings->items)]; /* the fraction of one instruction */
    struct step *first = stack->held.steps.items, *step = first;
    const struct step *end = first + stack->held.steps.count;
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

    readings.items[0] = stack->held.last_reading;
    readings.items[1] = end;
    readings.last = 1;
    follow_evenly(model, stack, &readings);
}

static void close_slow_interval(struct call_model *model, struct call_stack *stack)
{
    struct held_steps *held = &stack->held;
    struct stall stall;

    if (find_stall(model, stack, &stall)) {
        const struct reading ends[] = {held->last_reading, held->slow_end};
        struct reading totals = totals_of(stack);
        struct readings readings;

        for (struct step *step = held->steps.items; step < held->steps.items + held->slow_count;
             step++)
            give_share(step, &totals, ends, stall_fraction(model, stack, &stall, step));
        readings.items[0] = held->last_reading;
        readings.items[1] = held->slow_reading;
        readings.items[2] = held->slow_end;
        readings.last = 2;
        follow_shared(model, stack, &readings, held->slow_count);
    } else {
        for (size_t index = held->slow_count; index < held->steps.count; index++)
            held->steps.items[index].ticks = 1;
        close_interval(model, stack, held->slow_end);
    }
    held->slow_count = 0;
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
static bool may_share_packet(const struct held_steps *held, const struct step *step)
{
    return is_near_branch(step) && step->ticks <= held->slow_reading.ticks &&
           held->latest.instructions + step->instructions - held->slow_reading.instructions <=
               PACKET_INSTRUCTIONS;
}

/* Gives the steps that were dropped last one that stands for them. */
static void cut_interval(struct call_model *model, struct call_stack *stack)
{
    struct held_steps *held = &stack->held;

    if (held->slow_count)
        close_slow_interval(model, stack);

    uint64_t shown =
        held->steps.count ? VECTOR_LAST(held->steps).instructions : stack->now.instructions;

    if (held->latest.instructions != shown)
        VECTOR_PUSH(held->steps, (struct step){.from = held->latest_ip,
                                               .instructions = held->latest.instructions,
                                               .kinds = STEP_INSTRUCTION});
    close_interval(model, stack, held->latest);
}

/* What the held steps point to is valid only until the caller returns. */
static void keep_pointers_valid(struct held_steps *held)
{
    size_t first = held->instructions.count, capacity = held->instructions.capacity;

    VECTOR_RESERVE(held->instructions, held->steps.count - first);
    held->instructions.count = held->steps.count;
    for (size_t index = held->instructions.capacity == capacity ? first : 0;
         index < held->steps.count; index++) {
        struct step *step = &held->steps.items[index];

        if (index >= first && step->instruction)
            held->instructions.items[index] = *step->instruction;
        if (index >= first && step->detail)
            step->detail = arena_copy(&held->details, step->detail, sizeof(*step->detail));
        if (step->instruction)
            step->instruction = &held->instructions.items[index];
    }
}

/* Returns the first step that it has not taken. */
static const struct step *take_running_steps(struct call_model *model, struct call_stack *stack,
                                             const struct step *first, const struct step *end)
{
    struct held_steps *held = &stack->held;
    enum interval_end why = INTERVAL_OPEN;
    struct readings readings;

    if (held->slow_count && !may_share_packet(held, first))
        close_slow_interval(model, stack);

    size_t count = held->slow_count ? 1 : (size_t)(end - first);
    size_t room = HELD_STEP_LIMIT - held->steps.count;
    bool leaves_rep = held->slow_count && !is_inner_branch(first) &&
                      enters_rep(model, stack, &VECTOR_LAST(held->steps));

    if (!held->in_use)
        held->last_reading = held->latest = totals_of(stack);
    held->in_use = true;
    count = count < STEPS_AT_ONCE ? count : STEPS_AT_ONCE;
    count = count < room ? count : room;
    VECTOR_RESERVE(held->steps, count);
    readings.items[0] = held->last_reading;
    end = model->timing.timed
              ? copy_steps(model, held, &readings, first, first + count, &why, true)
              : copy_steps(model, held, &readings, first, first + count, &why, false);
    held->latest_ip = end[-1].from;
    follow_evenly(model, stack, &readings);
    if (why == INTERVAL_SLOW || leaves_rep) {
        if (!leaves_rep)
            held->slow_reading = held->latest;
        held->slow_count = held->steps.count;
        held->slow_end = held->latest;
        if (!spans_mtc_periods(model, held) || !is_near_branch(end - 1) || holds_rep(model, stack))
            close_slow_interval(model, stack);
    }
    if (why == INTERVAL_CUT || held->steps.count == HELD_STEP_LIMIT)
        cut_interval(model, stack);
    return end;
}

void follow_with_time(struct call_model *model, struct call_stack *stack, const struct step *step,
                      const struct step *end)
{
    while (step < end) {
        if (is_running(stack) && !is_edge(step)) {
            step = take_running_steps(model, stack, step, end);
            continue;
        }
        release_held_steps(model, stack);

        uint64_t before = stack->ticks;

        follow_steps(model, stack, step, step + 1);
        stack->unusual_ticks += stack->ticks - before;
        step++;
    }
    if (!is_running(stack))
        release_held_steps(model, stack);
    else if (stack->held.steps.count)
        keep_pointers_valid(&stack->held);
}

void release_held_steps(struct call_model *model, struct call_stack *stack)
{
    if (!stack->held.in_use)
        return;
    cut_interval(model, stack);
    held_steps_free(&stack->held);
}

void held_steps_free(struct held_steps *held)
{
    VECTOR_FREE(held->steps);
    VECTOR_FREE(held->instructions);
    arena_free(&held->details);
    held->in_use = false;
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
