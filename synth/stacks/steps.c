#include "synth/stacks/steps.h"

#include "synth/stacks/transfer.h"

enum {
    BRANCH_KINDS =
        STEP_BRANCH | STEP_INSTRUCTION | STEP_EXACT_CYCLES | STEP_FROM_GUEST | STEP_TO_GUEST,
};

static void open_gap(struct call_model *model, struct call_stack *stack, enum trace_fault fault)
{
    pop_frames(model, stack, 0, LEAVE_CUT);
    if (!stack->in_gap) {
        stack->in_gap = true;
        stack->gap_fault = fault;
        stack->gap_start = stack->now.nanoseconds;
    }
}

static void close_gap(struct call_model *model, struct call_stack *stack)
{
    uint64_t now = stack->now.nanoseconds;
    /* A fault before the thread's first step has no known start. */
    struct trace_gap gap = {stack->gap_start ? stack->gap_start : now, now, stack->gap_fault};

    if (stack->in_gap && model->observer.gap)
        model->observer.gap(model->observer.self, stack, &gap);
    stack->in_gap = false;
}

/* A thread loses nothing by moving to a CPU whose trace has only now begun. */
static void follow_new_trace(struct call_model *model, struct call_stack *stack, uint64_t number)
{
    int32_t cpu = stack->context->cpu;
    uint64_t *first = cpu >= 0 ? table_get(&model->first_traces, (uint64_t)cpu, 0) : NULL;

    if (cpu >= 0 && !first) {
        first = NEW(uint64_t);
        *first = number;
        table_put(&model->first_traces, (uint64_t)cpu, 0, first);
    }
    /* Every step up to the first branch says that the trace is new. */
    if (stack->frames.count && !(first && *first == number) &&
        (!number || number != stack->trace_number))
        open_gap(model, stack, FAULT_NONE);
    stack->trace_number = number;
}

static inline bool is_only_a_branch(const struct step *step)
{
    return !(step->kinds & ~(unsigned)BRANCH_KINDS);
}

static void push_untraced(struct call_model *model, struct call_stack *stack,
                          enum untraced_cause cause, uint64_t expected)
{
    struct code_region nowhere = {.function = &model->code.untraced[cause]};

    push_frame(model, stack, &nowhere, FRAME_UNTRACED, expected, ENTER_CALLED);
}

/* The trace has control again, at `address`. */
static void resume_trace(struct call_model *model, struct call_stack *stack, uint64_t address,
                         uint64_t ticks)
{
    if (is_running(stack))
        open_gap(model, stack, FAULT_NONE);
    advance_time(model, stack, ticks);
    if (stack->frames.count) {
        uint64_t expected = top_frame(stack)->return_address;

        pop_frames(model, stack, stack->frames.count - 1, LEAVE_RETURNED);
        follow_resumption(model, stack, address, expected);
    } else {
        close_gap(model, stack);
        follow_beginning(model, stack, address);
    }
}

/* Leaves what the thread is done with as it returns out of the trace. */
static uint64_t return_out_of_trace(struct call_model *model, struct call_stack *stack)
{
    uint64_t return_address = top_frame(stack)->return_address;

    pop_frames(model, stack, tail_chain_base(stack), LEAVE_RETURNED);
    return return_address;
}

static void pause_trace(struct call_model *model, struct call_stack *stack, const struct step *step)
{
    enum untraced_cause cause = UNTRACED_OTHER;
    uint64_t expected = 0;

    if (step->flags & BRANCH_RETURN) {
        expected = return_out_of_trace(model, stack);
    } else if (step->flags & (BRANCH_CALL | BRANCH_ASYNC)) {
        expected = address_after(step);
        if (step->flags & BRANCH_SYSCALL)
            cause = UNTRACED_SYSTEM_CALL;
        else if (step->flags & (BRANCH_ASYNC | BRANCH_INTERRUPT))
            cause = UNTRACED_INTERRUPT;
    }
    if (stack->frames.count)
        push_untraced(model, stack, cause, expected);
}

static inline void follow_branch(struct call_model *model, struct call_stack *stack,
                                 const struct step *step)
{
    unsigned flags = transfer_flags(step);

    if (leaves_trace(step))
        pause_trace(model, stack, step);
    else if (flags == BRANCH_CALL)
        follow_call(model, stack, step->to, address_after(step));
    else if (flags == BRANCH_RETURN)
        follow_return(model, stack, step->to);
    else if (!flags)
        follow_jump(model, stack, step->to, is_indirect_jump(step));
    else if (flags & (BRANCH_TX_ABORT | BRANCH_VMEXIT))
        follow_rollback(model, stack, step->to);
    else if (flags & BRANCH_RETURN)
        follow_interrupt_return(model, stack, step->to);
    else
        follow_interrupt(model, stack, step->to, address_after(step));
}

/* Brings the stack to the step's own instruction, where no branch has said that control went. */
static void catch_up(struct call_model *model, struct call_stack *stack, const struct step *step)
{
    if (!is_running(stack))
        resume_trace(model, stack, step->from, step->ticks);
    /* The address of an error need not be one that ran. */
    else if (!region_holds(&top_frame(stack)->region, step->from) && step->from &&
             !(step->kinds & STEP_ERROR))
        follow_fall_through(model, stack, step->from);
}

static void follow_step(struct call_model *model, struct call_stack *stack, const struct step *step)
{
    bool begins = begins_trace(step), branches = step->kinds & STEP_BRANCH && !begins;

    if (step->kinds & STEP_NEW_TRACE)
        follow_new_trace(model, stack, step->detail->trace_number);
    if (step->kinds & STEP_ERROR && is_running(stack))
        advance_time(model, stack, step->detail->ticks_before);
    if (step->instructions || branches)
        catch_up(model, stack, step);
    /* Cycles that passed outside the trace go to the frame that stands for that, or to none. */
    count_step(stack, step);
    if (begins && step->to)
        resume_trace(model, stack, step->to, step->ticks);
    if (step->kinds & STEP_ERROR)
        open_gap(model, stack, step->detail->fault);
    advance_time(model, stack, step->ticks);
    if (!is_only_a_branch(step) && model->observer.event)
        model->observer.event(model->observer.self, stack, step);
    if (branches && stack->frames.count)
        follow_branch(model, stack, step);
}

void follow_steps(struct call_model *model, struct call_stack *stack, const struct step *step,
                  const struct step *end)
{
    for (; step < end; step++) {
        if (stack->frames.count)
            step = model->observer.follow_fast(model, stack, step, end);
        if (step == end)
            break;
        follow_step(model, stack, step);
    }
}

void follow_wait(struct call_model *model, struct call_stack *stack, uint64_t ticks)
{
    uint64_t before = stack->ticks;

    push_untraced(model, stack, UNTRACED_WAITING, 0);
    advance_time(model, stack, ticks);
    stack->unusual_ticks += stack->ticks - before;
    pop_frames(model, stack, stack->frames.count - 1, LEAVE_RETURNED);
}

void cut_stack(struct call_model *model, struct call_stack *stack)
{
    pop_frames(model, stack, 0, LEAVE_CUT);
    close_gap(model, stack);
}
