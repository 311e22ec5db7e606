/*
 * One loop copies a few hundred steps and lists the time updates among them, and a second gives
 * each step its time. With CYC packets every step or two is an update, which no branch predictor
 * can foresee, so neither loop branches on that. Without them few steps are, and each loop has a
 * shorter one inside it for the rest.
 */
#include "synth/stacks/interpolation.h"

#include "synth/stacks/stalls.h"
#include "synth/stacks/steps.h"
#include "synth/stacks/transfer.h"

#include <string.h>

enum {
    STEPS_AT_ONCE = 256,
    /* An interval with more steps than this is cut, and the earlier ones take no time. */
    UNTIMED_STEP_LIMIT = 1 << 19,
    SPARE_STEP_LIMIT = 16 * STEPS_AT_ONCE,
    STALE_COPY_BYTES = 2048, /* are left alone, or each batch would allocate and free */
};

/* Interval `n` runs from items[n] to items[n + 1]. */
struct time_updates {
    struct totals items[STEPS_AT_ONCE + 2];
    size_t interval_count;
};

/* Why copy_steps() stopped. */
enum interval_end {
    INTERVAL_OPEN, /* it has copied all */
    INTERVAL_SLOW, /* the last step is a time update that may end a stall */
    INTERVAL_CUT,  /* the trace stops, or something other than traced code comes next */
};

/* A branch that stays inside its function matters only for its time and its instructions. */
ALWAYS_INLINE bool is_inner_branch(const struct step *step)
{
    return !(step->kinds_and_flags &
             STEP_KINDS_AND_FLAGS(~(STEP_BRANCH | STEP_EXACT_CYCLES), ~INNER_JUMP_FLAGS));
}

#define BOUNDARIES                                                                                 \
    STEP_KINDS_AND_FLAGS(STEP_ERROR | STEP_NEW_TRACE,                                              \
                         BRANCH_TRACE_BEGIN | BRANCH_TRACE_END | BRANCH_VMENTRY)

/* True of every step that begins or leaves the trace, or goes from the kernel to user space. */
ALWAYS_INLINE bool may_cross_boundary(const struct step *step)
{
    return HARDLY_EVER(step->kinds_and_flags & BOUNDARIES) || HARDLY_EVER(!step->from) ||
           HARDLY_EVER(!step->to) || HARDLY_EVER((step->from & ~step->to) >> 63);
}

/* Without CYC, the time of a return to user space is the decoder's estimate, and no update. */
static bool has_estimated_time(const struct call_stack *stack, const struct step *step)
{
    return !stack->model->timing.has_cyc && step->to && (step->from & ~step->to) >> 63;
}

/* Whether it stays in user space, and is neither a time update nor an inner branch. */
ALWAYS_INLINE bool needs_only_copying(const struct step *step, uint64_t ticks)
{
    return step->ticks == ticks && !(step->kinds_and_flags & BOUNDARIES) &&
           !(((step->from - 1) | (step->to - 1)) >> 63) && !is_inner_branch(step);
}

/* Adds to the untimed steps. Returns the first step that it has not copied. */
ALWAYS_INLINE const struct step *copy_steps(struct call_stack *stack, struct time_updates *updates,
                                            const struct step *step, const struct step *end,
                                            enum interval_end *why, bool timed, bool has_cyc)
{
    struct untimed_steps *untimed = &stack->untimed;
    union untimed_step *copy = untimed->steps.items + untimed->steps.count;
    uint64_t instructions = untimed->latest.instructions, cycles = untimed->latest.cycles,
             ticks = untimed->latest.ticks;
    struct totals *ends = updates->items;
    size_t interval = 0;

    for (; step < end; step++) {
        for (; !has_cyc && step < end - 1 && needs_only_copying(step, ticks); step++, copy++) {
            __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
            cycles += step->cycles;
            copy->step = *step;
            copy->position = instructions += step->instructions;
            copy->interval = interval;
        }
        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);

        /* A trace without time may still count cycles. */
        bool is_update = timed ? step->ticks > ticks : step->cycles > 0;
        bool is_rare =
            may_cross_boundary(step) || HARDLY_EVER(step->ticks > ticks + SHORTEST_STALL);

        if (is_rare && may_follow_untraced_code(step)) {
            *why = INTERVAL_CUT;
            break;
        }
        ends[1].instructions = instructions += step->instructions;
        ends[1].cycles = cycles += step->cycles;
        ends[1].ticks = ticks = step->ticks > ticks ? step->ticks : ticks;
        copy->step = *step;
        copy->position = instructions;
        copy->interval = interval;
        if (is_rare) {
            is_update &= !has_estimated_time(stack, step);
            *why = is_update && may_be_stall(ends, ends + 1) ? INTERVAL_SLOW
                   : leaves_trace(step)                      ? INTERVAL_CUT
                                                             : INTERVAL_OPEN;
            if (*why != INTERVAL_OPEN) {
                copy++, step++;
                break;
            }
        }
        interval += is_update;
        ends = &updates->items[interval];
        /* The next step overwrites the copy of an inner branch. */
        copy += !is_inner_branch(step);
    }
    updates->interval_count = interval;
    untimed->latest = (struct totals){instructions, cycles, ticks};
    untimed->steps.count = (size_t)(copy - untimed->steps.items);
    return step;
}

/* Not inlined, so that the loop has all the registers. */
NEVER_INLINE const struct step *copy_some_steps(struct call_stack *stack,
                                                struct time_updates *updates,
                                                const struct step *step, const struct step *end,
                                                enum interval_end *why)
{
    /* A trace with neither time nor CYC packets never gets here. */
    if (!stack->model->timing.has_cyc)
        return copy_steps(stack, updates, step, end, why, true, false);
    return stack->model->timing.timed ? copy_steps(stack, updates, step, end, why, true, true)
                                      : copy_steps(stack, updates, step, end, why, false, true);
}

/* Follows and removes the first `count` steps, which have been timed between these updates. */
static void follow_timed_steps(struct call_stack *stack, const struct totals *updates,
                               size_t interval_count, size_t count)
{
    struct untimed_steps *untimed = &stack->untimed;
    union untimed_step *steps = untimed->steps.items;

    untimed->last_update = updates[interval_count];
    if (count) {
        stack->model->updates = updates;
        stack->model->update_count = interval_count + 1;
        follow_steps(stack, &steps->step, &steps->step + count);
        stack->model->update_count = 0;
        untimed->steps.count -= count;
        memmove(steps, steps + count, untimed->steps.count * sizeof(*steps));
        untimed->owned_count -= count < untimed->owned_count ? count : untimed->owned_count;
        if (!untimed->owned_count && untimed->copies.total > STALE_COPY_BYTES)
            arena_free(&untimed->copies);
    }
    /* The steps that are left lie after the last update, in what is now the first interval. */
    for (size_t index = untimed->steps.count; index-- > 0 && steps[index].interval;)
        steps[index].interval = 0;
}

/* Times and follows the steps that lie before the last of the updates. */
static void follow_evenly(struct call_stack *stack, const struct totals *updates,
                          size_t interval_count)
{
    uint64_t per_instruction[STEPS_AT_ONCE + 1]; /* a fraction of each interval */
    union untimed_step *first = stack->untimed.steps.items, *step = first;
    const union untimed_step *end = first + stack->untimed.steps.count;
    struct totals totals = totals_of(stack);
    bool has_cyc = stack->model->timing.has_cyc;

    for (size_t index = 0; index < interval_count; index++) {
        int64_t instructions =
            (int64_t)(updates[index + 1].instructions - updates[index].instructions);

        /* A division of doubles is the faster on many processors. This one never rounds up. */
        per_instruction[index] =
            (uint64_t)(int64_t)(0x1.ffffffffffffp62 / (double)(instructions + !instructions)) << 1;
    }
    while (step < end && step->interval < interval_count) {
        uint64_t interval = step->interval, fraction = per_instruction[interval];
        const struct totals ends[] = {updates[interval], updates[interval + 1]};

        do
            time_step(step, &totals, ends,
                      UINT64_MAX - (ends[1].instructions - step->position) * fraction);
        while (++step < end && !has_cyc && step->interval == interval);
    }
    follow_timed_steps(stack, updates, interval_count, (size_t)(step - first));
}

static void close_slow_interval(struct call_stack *stack)
{
    struct untimed_steps *untimed = &stack->untimed;
    struct slow_interval *slow = &untimed->slow;

    if (slow_interval_time_steps(stack)) {
        follow_timed_steps(stack, (struct totals[]){untimed->last_update, slow->update, slow->end},
                           2, slow->step_count);
    } else {
        for (size_t index = slow->step_count; index < untimed->steps.count; index++)
            untimed->steps.items[index].interval = 1;
        follow_evenly(stack, (struct totals[]){untimed->last_update, slow->end}, 1);
    }
    slow->step_count = 0;
}

/* Follows all the untimed steps, as if the latest were a time update. */
static void cut_interval(struct call_stack *stack)
{
    struct untimed_steps *untimed = &stack->untimed;

    if (untimed->slow.step_count)
        close_slow_interval(stack);

    uint64_t covered =
        untimed->steps.count ? VECTOR_LAST(untimed->steps).position : stack->now.instructions;

    /* If inner branches came last, one more step has to carry their instructions. */
    if (untimed->latest.instructions != covered) {
        VECTOR_PUSH(untimed->steps,
                    (union untimed_step){{.from = untimed->latest_ip, .kinds = STEP_INSTRUCTION}});
        VECTOR_LAST(untimed->steps).position = untimed->latest.instructions;
    }
    follow_evenly(stack, (struct totals[]){untimed->last_update, untimed->latest}, 1);
}

/* A detail is valid only until the decoder goes on. */
static void copy_details(struct untimed_steps *untimed)
{
    for (; untimed->owned_count < untimed->steps.count; untimed->owned_count++) {
        struct step *step = &untimed->steps.items[untimed->owned_count].step;

        if (step->detail)
            step->detail = arena_copy(&untimed->copies, step->detail, sizeof(*step->detail));
    }
}

/* Takes some steps of a thread that is running traced code. Returns the first that is left. */
static const struct step *take_running_steps(struct call_stack *stack, const struct step *first,
                                             const struct step *end)
{
    struct untimed_steps *untimed = &stack->untimed;
    enum interval_end why = INTERVAL_OPEN;
    struct time_updates updates;

    if (!untimed->is_active) {
        untimed->is_active = true;
        untimed->steps = stack->model->spare_steps;
        stack->model->spare_steps = (untimed_vector){0};
        untimed->last_update = untimed->latest = totals_of(stack);
        untimed->excluded_ticks += stack->ticks - untimed->inactive_since;
    }
    if (untimed->slow.step_count && !slow_interval_may_take(stack, first))
        close_slow_interval(stack);

    /* While a slow interval is open, any step may be the one that leaves a REP and joins it. */
    size_t count = untimed->slow.step_count ? 1 : (size_t)(end - first);
    size_t room = UNTIMED_STEP_LIMIT - untimed->steps.count;
    bool leaves_rep = untimed->slow.step_count && !is_inner_branch(first) && has_entered_rep(stack);

    count = count < STEPS_AT_ONCE ? count : STEPS_AT_ONCE;
    count = count < room ? count : room;
    VECTOR_RESERVE(untimed->steps, count);
    updates.items[0] = untimed->last_update;
    end = copy_some_steps(stack, &updates, first, first + count, &why);
    untimed->latest_ip = end[-1].from;
    stack->model->to_uncopied = (uintptr_t)end - (uintptr_t)untimed->steps.items;
    if (updates.interval_count)
        follow_evenly(stack, updates.items, updates.interval_count);
    if (why == INTERVAL_SLOW && !leaves_rep)
        untimed->slow.update = untimed->latest;
    if ((why == INTERVAL_SLOW || leaves_rep) && !slow_interval_extend(stack, end - 1))
        close_slow_interval(stack);
    if (why == INTERVAL_CUT || untimed->steps.count == UNTIMED_STEP_LIMIT)
        cut_interval(stack);
    return end;
}

void follow_with_time(struct call_stack *stack, const struct step *step, const struct step *end)
{
    while (step < end) {
        if (is_running(stack) && !may_follow_untraced_code(step)) {
            step = take_running_steps(stack, step, end);
        } else {
            flush_untimed_steps(stack);
            follow_steps(stack, step, step + 1);
            step++;
        }
    }
    if (is_running(stack))
        copy_details(&stack->untimed);
    else
        flush_untimed_steps(stack);
}

void flush_untimed_steps(struct call_stack *stack)
{
    struct untimed_steps *untimed = &stack->untimed;

    if (!untimed->is_active)
        return;
    cut_interval(stack);
    /* This happens at each system call, which is too often to free and allocate. */
    if (!stack->model->spare_steps.items && untimed->steps.capacity <= SPARE_STEP_LIMIT) {
        stack->model->spare_steps = untimed->steps;
        untimed->steps = (untimed_vector){0};
    }
    if (untimed->steps.items || untimed->copies.chunks)
        untimed_steps_free(untimed);
    untimed->is_active = false;
    untimed->inactive_since = stack->ticks;
}

void untimed_steps_free(struct untimed_steps *untimed)
{
    VECTOR_FREE(untimed->steps);
    arena_free(&untimed->copies);
}
