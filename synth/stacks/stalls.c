#include "synth/stacks/stalls.h"

/* A REP is blamed for an interval that is this many times slower than the thread's average. */
enum {
    REP_SLOWDOWN = 3
};

static void rewind_stall(const struct call_stack *stack, struct stall *stall)
{
    stall->passed = stack->untimed.last_reading.instructions;
    stall->stalled = 0;
    stall->in_rep = top_frame(stack)->function->has_rep;
}

/* A function with a REP calls nothing, so no return leads into it. */
bool enters_rep(struct call_model *model, const struct call_stack *stack, const struct step *step)
{
    return !(step->flags & BRANCH_RETURN) && find_region(model, stack, step->to)->function->has_rep;
}

static void pass_step(struct call_model *model, const struct call_stack *stack, struct stall *stall,
                      const struct step *step)
{
    if (stall->first ? step >= stall->first : stall->in_rep)
        stall->stalled += step->instructions - stall->passed;
    stall->passed = step->instructions;
    if (step->to)
        stall->in_rep = enters_rep(model, stack, step);
}

static void count_stalled(struct call_model *model, const struct call_stack *stack,
                          struct stall *stall)
{
    rewind_stall(stack, stall);
    for (size_t index = 0; index < stack->untimed.slow_count; index++)
        pass_step(model, stack, stall, &stack->untimed.steps.items[index]);
    stall->instructions = stall->stalled;
    rewind_stall(stack, stall);
}

bool holds_rep(struct call_model *model, const struct call_stack *stack)
{
    struct stall stall = {0};

    count_stalled(model, stack, &stall);
    return stall.instructions;
}

/*
 * MTC packets with no branch between them show a stall: after the last branch that used a packet,
 * or at the HLT that an interrupt ends.
 */
static const struct step *start_of_stall(const struct untimed_steps *untimed)
{
    const unsigned uses_packet = BRANCH_CONDITIONAL | BRANCH_RETURN | BRANCH_ASYNC;
    const struct step *step = &untimed->steps.items[untimed->slow_count - 1];

    if (!(step->flags & BRANCH_ASYNC))
        while (step > untimed->steps.items && !(step[-1].flags & uses_packet))
            step--;
    return step;
}

bool find_stall(struct call_model *model, struct call_stack *stack, struct stall *stall)
{
    const struct reading *before = &stack->untimed.last_reading, *after = &stack->untimed.slow_end;
    uint64_t ticks = after->ticks - before->ticks;
    double usual = (double)(before->ticks - stack->unusual_ticks) *
                   (double)(after->instructions - before->instructions) /
                   (double)(before->instructions + 1);

    *stall = (struct stall){0};
    if ((double)ticks > REP_SLOWDOWN * usual)
        count_stalled(model, stack, stall);
    if (!stall->instructions && spans_mtc_periods(model, &stack->untimed)) {
        stall->first = start_of_stall(&stack->untimed);
        count_stalled(model, stack, stall);
        usual = (double)model->timing.mtc_ticks;
    }
    if (!stall->instructions)
        return false;
    stall->usual = usual / (double)ticks;
    stack->unusual_ticks += ticks - (uint64_t)usual;
    return true;
}

uint64_t stall_fraction(struct call_model *model, const struct call_stack *stack,
                        struct stall *stall, const struct step *step)
{
    uint64_t start = stack->untimed.last_reading.instructions,
             end = stack->untimed.slow_end.instructions;

    pass_step(model, stack, stall, step);
    if (step->instructions == end)
        return UINT64_MAX;

    double fraction = stall->usual * (double)(step->instructions - start) / (double)(end - start) +
                      (1 - stall->usual) * (double)stall->stalled / (double)stall->instructions;

    return fraction < 1 ? (uint64_t)(fraction * 0x1p64) : UINT64_MAX;
}
