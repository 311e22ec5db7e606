#include "synth/stacks/stalls.h"

#include "synth/stacks/transfer.h"

enum {
    /* A REP is blamed for an interval that is this many times slower than the thread's average. */
    REP_SLOWDOWN = 3,
    TNT_INSTRUCTIONS = 128, /* more than one TNT packet usually spans */
};

/* In place of the index of the first step that stalled: those that ran a function with a REP. */
#define WHEREVER_REP SIZE_MAX

/* Goes through the slow interval, and adds up the instructions that may have stalled. */
struct stall_scan {
    size_t first; /* or WHEREVER_REP */
    uint64_t position, stalled;
    bool in_rep;
};

/* A function with a REP calls nothing, so no return leads into it. */
static bool enters_rep(const struct call_stack *stack, const struct step *step)
{
    return !(step->flags & BRANCH_RETURN) && find_region(stack, step->to)->function->has_rep;
}

bool has_entered_rep(const struct call_stack *stack)
{
    return enters_rep(stack, &VECTOR_LAST(stack->untimed.steps).step);
}

static struct stall_scan begin_scan(const struct call_stack *stack, size_t first)
{
    return (struct stall_scan){first, stack->untimed.last_update.instructions, 0,
                               top_frame(stack)->function->has_rep};
}

static void scan_step(const struct call_stack *stack, struct stall_scan *scan, size_t index)
{
    const struct step *step = &stack->untimed.steps.items[index].step;
    uint64_t position = stack->untimed.steps.items[index].position;

    if (scan->first == WHEREVER_REP ? scan->in_rep : index >= scan->first)
        scan->stalled += position - scan->position;
    scan->position = position;
    if (step->to)
        scan->in_rep = enters_rep(stack, step);
}

static uint64_t count_stalled(const struct call_stack *stack, size_t first)
{
    struct stall_scan scan = begin_scan(stack, first);

    for (size_t index = 0; index < stack->untimed.slow.step_count; index++)
        scan_step(stack, &scan, index);
    return scan.stalled;
}

/* Whether two MTC packets or more came with no branch between them. */
static bool spans_mtc_periods(const struct call_stack *stack)
{
    uint64_t period = stack->model->timing.mtc_ticks;

    return period &&
           (stack->untimed.slow.end.ticks - stack->untimed.last_update.ticks) / 2 >= period;
}

static bool is_near_branch(const struct step *step)
{
    unsigned flags = transfer_flags(step);

    return step->from && step->to && !(step->kinds & (STEP_ERROR | STEP_NEW_TRACE)) &&
           (!flags || flags == BRANCH_CALL || flags == BRANCH_RETURN);
}

bool slow_interval_extend(struct call_stack *stack, const struct step *last)
{
    stack->untimed.slow.step_count = stack->untimed.steps.count;
    stack->untimed.slow.end = stack->untimed.latest;
    return spans_mtc_periods(stack) && is_near_branch(last) && !count_stalled(stack, WHEREVER_REP);
}

bool slow_interval_may_take(const struct call_stack *stack, const struct step *next)
{
    const struct totals *update = &stack->untimed.slow.update;
    uint64_t position = stack->untimed.latest.instructions + next->instructions;

    return is_near_branch(next) && next->ticks <= update->ticks &&
           position - update->instructions <= TNT_INSTRUCTIONS;
}

/*
 * A stall that is no REP began after the last branch that needed a packet. If an interrupt ends it,
 * it was at the last instruction, such as a HLT.
 */
static size_t first_stalled_step(const struct untimed_steps *untimed)
{
    const unsigned needs_packet = BRANCH_CONDITIONAL | BRANCH_RETURN | BRANCH_ASYNC;
    size_t index = untimed->slow.step_count - 1;

    if (!(untimed->steps.items[index].step.flags & BRANCH_ASYNC))
        while (index > 0 && !(untimed->steps.items[index - 1].step.flags & needs_packet))
            index--;
    return index;
}

/* All instructions share the fraction `usual` of the time. The `stalled` ones share the rest. */
static void time_steps(struct call_stack *stack, size_t first, uint64_t stalled, double usual)
{
    struct untimed_steps *untimed = &stack->untimed;
    const struct totals ends[] = {untimed->last_update, untimed->slow.end};
    uint64_t start = ends[0].instructions, end = ends[1].instructions;
    struct stall_scan scan = begin_scan(stack, first);
    struct totals totals = totals_of(stack);

    for (size_t index = 0; index < untimed->slow.step_count; index++) {
        double fraction = 1;

        scan_step(stack, &scan, index);
        if (scan.position != end)
            fraction = usual * (double)(scan.position - start) / (double)(end - start) +
                       (1 - usual) * (double)scan.stalled / (double)stalled;
        time_step(&untimed->steps.items[index], &totals, ends,
                  fraction < 1 ? (uint64_t)(fraction * 0x1p64) : UINT64_MAX);
    }
}

bool slow_interval_time_steps(struct call_stack *stack)
{
    struct untimed_steps *untimed = &stack->untimed;
    const struct totals *before = &untimed->last_update, *after = &untimed->slow.end;
    uint64_t ticks = after->ticks - before->ticks;
    /* What so many instructions take at the thread's average speed. */
    double usual_ticks = (double)(before->ticks - untimed->excluded_ticks) *
                         (double)(after->instructions - before->instructions) /
                         (double)(before->instructions + 1);
    size_t first = WHEREVER_REP;
    uint64_t stalled = (double)ticks > REP_SLOWDOWN * usual_ticks ? count_stalled(stack, first) : 0;

    if (!stalled && spans_mtc_periods(stack)) {
        first = first_stalled_step(untimed);
        stalled = count_stalled(stack, first);
        usual_ticks = (double)stack->model->timing.mtc_ticks;
    }
    if (!stalled)
        return false;
    untimed->excluded_ticks += ticks - (uint64_t)usual_ticks;
    time_steps(stack, first, stalled, usual_ticks / (double)ticks);
    return true;
}
