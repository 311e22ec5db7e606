/* Keeps each thread's count and clock, and hands each step that matters to its rule. */
#include "synth/profile/call_stack.h"

#include "decoder/image/machine.h"
#include "synth/profile/usual_steps.h"
#include "synth/session.h"

enum {
    LONGEST_INSTRUCTION = 15,
    BRANCH_KINDS =
        STEP_BRANCH | STEP_INSTRUCTION | STEP_EXACT_CYCLES | STEP_FROM_GUEST | STEP_TO_GUEST,
};

static void ignore_enter(void *self, struct call_stack *stack, struct frame *frame,
                         enum enter_reason why)
{
    (void)self, (void)stack, (void)frame, (void)why;
}

static void ignore_leave(void *self, struct call_stack *stack, struct frame *frame,
                         enum leave_reason why)
{
    (void)self, (void)stack, (void)frame, (void)why;
}

/* For an observer that has not compiled itself in. */
ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct memo *memo)
{
    (void)memo;
    stack->model->observer.enter(self, stack, frame, why_pushed(frame));
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame)
{
    stack->model->observer.leave(self, stack, frame, LEAVE_RETURNED);
}

ALWAYS_INLINE bool observe_visit(void *self, struct call_stack *stack, const struct frame *caller,
                                 const struct memo *memo, struct cost cost)
{
    (void)self, (void)stack, (void)caller, (void)memo, (void)cost;
    return false;
}

struct call_model *call_model_new(struct code_map code, const struct session *session,
                                  struct call_observer observer)
{
    struct call_model *model = allocate_resident(1, sizeof(*model));

    model->code = code;
    model->session = session;
    model->time_scale.whole = 1;
    model->observer = observer;
    model->observer.enter = observer.enter ? observer.enter : ignore_enter;
    model->observer.leave = observer.leave ? observer.leave : ignore_leave;
    if (!observer.follow_usual)
        model->observer.follow_usual = follow_usual_steps;
    /* The zeros of an empty slot would pass for address 0 in a space that has no lineage. */
    model->regions[0].address = UINT64_MAX;
    return model;
}

void call_model_free(struct call_model *model)
{
    if (!model)
        return;
    VECTOR_EACH (stack, model->stacks) {
        VECTOR_FREE((*stack)->frames);
        free(*stack);
    }
    VECTOR_EACH (parked, model->parked)
        VECTOR_FREE(parked->frames);
    VECTOR_FREE(model->stacks);
    VECTOR_FREE(model->parked);
    table_free(&model->stack_by_thread);
    TABLE_EACH (entry, &model->first_traces)
        free(entry->value);
    table_free(&model->first_traces);
    free(model);
}

static bool has_taken_over_id(const struct thread *thread, const struct call_stack *stack)
{
    return thread != stack->context->view.thread && thread->forked;
}

struct call_stack *call_model_stack(struct call_model *model, const struct sample_context *context)
{
    uint64_t thread = context_thread_key(context), cpu = context_cpu_key(context);
    struct call_stack *stack = table_get(&model->stack_by_thread, thread, cpu);

    if (!stack || has_taken_over_id(context->view.thread, stack)) {
        stack = NEW(struct call_stack);
        stack->model = model;
        stack->ticks = model->observer.ignores_time ? UINT64_MAX : 0;
        stack->index = (uint32_t)model->stacks.count;
        VECTOR_PUSH(model->stacks, stack);
        table_put(&model->stack_by_thread, thread, cpu, stack);
    }
    stack->context = context;
    return stack;
}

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

static bool is_paused(const struct call_stack *stack)
{
    return stack->frames.count && top_frame(stack)->kind == FRAME_UNTRACED;
}

/* The trace has control again, at `address`. */
static void resume_trace(struct call_model *model, struct call_stack *stack, uint64_t address,
                         uint64_t ticks)
{
    if (stack->frames.count && !is_paused(stack))
        open_gap(model, stack, FAULT_NONE);
    advance_time(model, stack, ticks);
    if (stack->frames.count) {
        uint64_t expected = top_frame(stack)->return_address;

        pop_frames(model, stack, stack->frames.count - 1, LEAVE_RETURNED);
        follow_resumption(model, stack, address, expected);
    } else {
        close_gap(model, stack);
        begin_stretch(model, stack, find_region(model, stack, address));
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
    if (stack->frames.count) {
        struct code_region nowhere = {.function = &model->code.untraced[cause]};

        push_frame(model, stack, &nowhere, FRAME_UNTRACED, expected, ENTER_CALLED);
    }
}

static inline void follow_branch(struct call_model *model, struct call_stack *stack,
                                 const struct step *step)
{
    unsigned flags = transfer_flags(step);

    if (!step->to || flags & (BRANCH_TRACE_END | BRANCH_VMENTRY))
        pause_trace(model, stack, step);
    else if (flags == BRANCH_CALL)
        follow_call(model, stack, step->to, address_after(step));
    else if (flags == BRANCH_RETURN)
        follow_return(model, stack, step->to);
    else if (!flags)
        follow_jump(model, stack, step->to, is_indirect_jump(step));
    else if (flags & (BRANCH_TX_ABORT | BRANCH_VMEXIT))
        follow_landing(model, stack, step->to);
    else if (flags & BRANCH_RETURN)
        follow_interrupt_return(model, stack, step->to);
    else
        follow_interrupt(model, stack, step->to, address_after(step));
}

/* Brings the stack to the step's own instruction, where no branch has said that control went. */
static void catch_up(struct call_model *model, struct call_stack *stack, const struct step *step)
{
    if (!stack->frames.count || is_paused(stack)) {
        resume_trace(model, stack, step->from, step->ticks);
        return;
    }
    /* The address of an error need not be one that ran. */
    if (step->kinds & STEP_ERROR || !step->from)
        return;

    const struct code_region *region = &top_frame(stack)->region;
    uint64_t beyond = step->from - (region->start + region->size);

    if (beyond <= (uint64_t)LONGEST_INSTRUCTION * step->instructions)
        follow_jump(model, stack, find_region(model, stack, step->from)->start, false);
    else
        follow_landing(model, stack, step->from);
}

static void follow_step(struct call_model *model, struct call_stack *stack, const struct step *step)
{
    bool branches = step->kinds & STEP_BRANCH;
    bool begins = branches && (step->flags & BRANCH_TRACE_BEGIN || !step->from);
    bool ran = step->instructions || (branches && !begins);

    if (step->kinds & STEP_NEW_TRACE)
        follow_new_trace(model, stack, step->detail->trace_number);
    if (step->kinds & STEP_ERROR && stack->frames.count && !is_paused(stack))
        advance_time(model, stack, step->detail->ticks_before);
    if (ran && !(stack->frames.count && region_holds(&top_frame(stack)->region, step->from)))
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
    if (branches && !begins && stack->frames.count)
        follow_branch(model, stack, step);
}

void call_model_follow(struct call_model *model, struct call_stack *stack, const struct step *steps,
                       size_t count)
{
    const struct step *end = steps + count;

    if (model->session)
        model->time_scale = session_time_scale(model->session);
    for (const struct step *step = steps; step < end; step++) {
        if (stack->frames.count)
            step = model->observer.follow_usual(model, stack, step, end);
        if (step == end)
            break;
        follow_step(model, stack, step);
    }
}

void call_model_skip(struct call_model *model, struct call_stack *stack)
{
    pop_frames(model, stack, 0, LEAVE_CUT);
    close_gap(model, stack);
}

void call_model_finish(struct call_model *model)
{
    VECTOR_EACH (stack, model->stacks)
        call_model_skip(model, *stack);
}
