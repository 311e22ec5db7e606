/* Runs the instructions of random code, and tells the tracer what they do. */
#include "tests/random/events.h"
#include "tests/random/machine.h"

#define STACK_LIMIT 200

static const struct random_code *code_in(const struct simulated_thread *thread, enum slot slot)
{
    return &thread->process->slots[slot].file->code;
}

static const struct random_instruction *instruction_at(const struct simulated_thread *thread,
                                                       struct place place)
{
    return &code_in(thread, place.slot)->instructions.items[place.index];
}

static uint64_t address_of(const struct simulated_thread *thread, struct place place)
{
    return thread->process->slots[place.slot].address + instruction_at(thread, place)->offset;
}

static struct place function_in(const struct simulated_thread *thread, enum slot slot,
                                uint32_t function)
{
    return (struct place){slot, code_in(thread, slot)->functions.items[function]};
}

static struct place random_function(struct dice *dice, const struct simulated_thread *thread)
{
    enum slot slot = thread->place.slot == SLOT_KERNEL ? SLOT_KERNEL
                     : one_in(dice, 3)                 ? SLOT_LIBRARY
                                                       : SLOT_PROGRAM;
    uint32_t first = slot == SLOT_KERNEL ? KERNEL_FIRST_RANDOM : 0;

    return function_in(thread, slot,
                       roll_between(dice, first, code_function_count(code_in(thread, slot)) - 1));
}

static struct place random_place(struct dice *dice, const struct simulated_thread *thread)
{
    struct place place = random_function(dice, thread);

    if (one_in(dice, 2))
        place.index = roll(dice, code_in(thread, place.slot)->instructions.count);
    return place;
}

static bool is_traced(const struct simulation *simulation, const struct simulated_cpu *cpu,
                      struct place place)
{
    uint64_t offset = instruction_at(cpu->thread, place)->offset;

    if (cpu->paused || !simulates(simulation, TRAIT_FILTER))
        return !cpu->paused;
    return cpu->thread->process->slots[place.slot].file == simulation->files.items[0] &&
           offset >= simulation->filter_start && offset < simulation->filter_end;
}

/* Moves the thread. The packets of the branch that took it there, if any, have yet to be sent. */
static void go_to(struct simulated_cpu *cpu, struct place place)
{
    cpu->thread->place = place;
    cpu->tracer.ip = address_of(cpu->thread, place);
    cpu->tracer.is_32_bit = code_in(cpu->thread, place.slot)->kind == CODE_32_BIT;
    /* As with --guest-code, the guest's code lies in the process: it is the library. */
    cpu->tracer.in_guest = place.slot == SLOT_LIBRARY && plan_has(cpu->tracer.plan, TRAIT_GUEST);
}

/* Turns tracing on if the thread is now where it should be. */
static void resume(const struct simulation *simulation, struct simulated_cpu *cpu)
{
    go_to(cpu, cpu->thread->place);
    if (!cpu->tracer.enabled && is_traced(simulation, cpu, cpu->thread->place))
        tracer_enable(&cpu->tracer);
}

static void branch(const struct simulation *simulation, struct simulated_cpu *cpu,
                   struct place target, enum operation operation)
{
    bool leaves = !is_traced(simulation, cpu, target);

    go_to(cpu, target);
    if (operation == OPERATION_RETURN)
        tracer_return(&cpu->tracer, cpu->tracer.ip, leaves);
    else if (leaves)
        tracer_disable(&cpu->tracer, cpu->tracer.ip);
    else if (operation == OPERATION_INDIRECT_JUMP)
        tracer_indirect(&cpu->tracer, cpu->tracer.ip);
    resume(simulation, cpu);
}

static void push_return(struct simulated_cpu *cpu, struct place next)
{
    if (next.slot != SLOT_KERNEL && cpu->thread->stack.count >= STACK_LIMIT)
        cpu->thread->stack.count = 0;
    VECTOR_PUSH(cpu->thread->stack, next);
    tracer_call(&cpu->tracer, address_of(cpu->thread, next));
}

/* Now and then, as longjmp would, user code returns to another place. */
static struct place pop_return(struct dice *dice, struct simulated_thread *thread)
{
    if (thread->place.slot != SLOT_KERNEL && thread->stack.count && one_in(dice, 25))
        thread->stack.count = roll(dice, thread->stack.count);
    return thread->stack.count ? thread->stack.items[--thread->stack.count]
                               : random_place(dice, thread);
}

static void serve(struct simulation *simulation, struct simulated_cpu *cpu,
                  enum kernel_function entry)
{
    if (entry != KERNEL_SYSTEM_CALL)
        return;
    maybe_remap(simulation, cpu);
    maybe_fork(simulation, cpu);
}

static void enter_kernel(struct simulation *simulation, struct simulated_cpu *cpu,
                         struct place next, enum kernel_function entry)
{
    struct simulated_thread *thread = cpu->thread;

    if (simulates(simulation, TRAIT_KERNEL)) {
        VECTOR_PUSH(thread->stack, next);
        cpu->tracer.interrupts_on = false;
        branch(simulation, cpu, function_in(thread, SLOT_KERNEL, entry), OPERATION_INDIRECT_JUMP);
        serve(simulation, cpu, entry);
        return;
    }
    tracer_disable(&cpu->tracer, 0);
    thread->place = next;
    tracer_spend(&cpu->tracer, roll(&simulation->dice, 400));
    serve(simulation, cpu, entry);
    if (one_in(&simulation->dice, 2) && choose_next_thread(simulation, cpu)) {
        switch_out(simulation, cpu);
        switch_to(cpu);
        switch_in(simulation, cpu);
    }
    resume(simulation, cpu);
}

static void send_transaction_state(struct tracer *tracer, uint64_t state)
{
    tracer->in_transaction = state == MODE_TSX_INSIDE;
    if (!tracer->enabled)
        return;
    tracer_send(tracer, (struct packet){.kind = PACKET_MODE_TSX, .payload = state});
    tracer_send_ip(tracer);
}

static void abort_transaction(struct simulation *simulation, struct simulated_cpu *cpu)
{
    send_transaction_state(&cpu->tracer, MODE_TSX_ABORT);
    branch(simulation, cpu, random_place(&simulation->dice, cpu->thread), OPERATION_INDIRECT_JUMP);
}

static void interrupt(struct simulation *simulation, struct simulated_cpu *cpu)
{
    if (simulates(simulation, TRAIT_EVENT_TRACE))
        send_control_flow_event(&cpu->tracer, true);
    if (cpu->tracer.enabled)
        tracer_send_ip(&cpu->tracer);
    enter_kernel(simulation, cpu, cpu->thread->place, KERNEL_INTERRUPT);
}

static void conditional(struct simulated_cpu *cpu, bool taken, struct place target)
{
    tracer_conditional(&cpu->tracer, taken);
    go_to(cpu, taken ? target : (struct place){target.slot, cpu->thread->place.index + 1});
}

static void call(struct simulation *simulation, struct simulated_cpu *cpu, struct place target,
                 struct place next)
{
    /* A call to the very next instruction is no call, to the processor and to a decoder. */
    if (target.index != next.index)
        push_return(cpu, next);
    branch(simulation, cpu, target, OPERATION_JUMP);
    if (target.slot != SLOT_KERNEL ||
        target.index != function_in(cpu->thread, SLOT_KERNEL, KERNEL_SWITCH_TO).index)
        return;
    switch_to(cpu);
    go_to(cpu, target);
}

/* What an instruction does that is not a branch. */
static void have_effect(struct simulation *simulation, struct simulated_cpu *cpu,
                        enum operation operation)
{
    struct tracer *tracer = &cpu->tracer;

    if (operation == OPERATION_PTWRITE && simulates(simulation, TRAIT_PTWRITE) && tracer->enabled)
        send_ptwrite(tracer);
    if (operation == OPERATION_TRANSACTION && simulates(simulation, TRAIT_TSX) && tracer->enabled)
        send_transaction_state(tracer, tracer->in_transaction ? 0 : MODE_TSX_INSIDE);
    if (operation == OPERATION_INTERRUPT_FLAG && tracer->enabled) {
        tracer->interrupts_on = !tracer->interrupts_on;
        if (tracer_send_mode(tracer))
            tracer_send_ip(tracer);
    }
}

static void run_instruction(struct simulation *simulation, struct simulated_cpu *cpu,
                            const struct random_instruction *instruction)
{
    struct simulated_thread *thread = cpu->thread;
    struct dice *dice = &simulation->dice;
    struct place next = {thread->place.slot, thread->place.index + 1};
    struct place target = {thread->place.slot, instruction->target};

    switch (instruction->operation) {
    case OPERATION_CONDITIONAL:
        conditional(cpu, one_in(dice, 2), target);
        break;
    case OPERATION_UNLESS_SWITCHING:
        conditional(cpu, !choose_next_thread(simulation, cpu), target);
        break;
    case OPERATION_JUMP:
        branch(simulation, cpu, target, OPERATION_JUMP);
        break;
    case OPERATION_CALL:
        call(simulation, cpu, target, next);
        break;
    case OPERATION_INDIRECT_JUMP:
        branch(simulation, cpu, random_place(dice, thread), OPERATION_INDIRECT_JUMP);
        break;
    case OPERATION_INDIRECT_CALL:
        push_return(cpu, next);
        branch(simulation, cpu, random_function(dice, thread), OPERATION_INDIRECT_JUMP);
        break;
    case OPERATION_RETURN:
        branch(simulation, cpu, pop_return(dice, thread), OPERATION_RETURN);
        break;
    case OPERATION_SYSTEM_CALL:
        enter_kernel(simulation, cpu, next, KERNEL_SYSTEM_CALL);
        break;
    case OPERATION_LEAVE_KERNEL:
        cpu->tracer.interrupts_on = true;
        branch(simulation, cpu, pop_return(dice, thread), OPERATION_INDIRECT_JUMP);
        break;
    default:
        have_effect(simulation, cpu, instruction->operation);
        go_to(cpu, next);
    }
}

static bool happens(struct simulation *simulation, enum trait trait, unsigned odds)
{
    return simulates(simulation, trait) && one_in(&simulation->dice, odds);
}

/* What leaves the flow alone. */
static void between_instructions(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct tracer *tracer = &cpu->tracer;
    struct dice *dice = &simulation->dice;

    maybe_deliver(simulation, cpu);
    tracer_spend(tracer, one_in(dice, 40) ? roll(dice, 300) : roll(dice, 4));
    if (cpu->paused)
        return;
    if (tracer_psb_is_due(tracer))
        tracer_send_psb(tracer);
    if (happens(simulation, TRAIT_CBR_CHANGES, 200))
        tracer_change_ratio(tracer);
    if (happens(simulation, TRAIT_POWER, 150))
        send_power_events(tracer);
    if (happens(simulation, TRAIT_PEBS, 150))
        send_pebs_record(tracer);
    if (happens(simulation, TRAIT_EVENT_TRACE, 100))
        send_control_flow_event(tracer, false);
    if (happens(simulation, TRAIT_SAMPLES, 150))
        add_sample(simulation, cpu, (struct bytes){0});
}

void execute(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct tracer *tracer = &cpu->tracer;
    const struct random_instruction *instruction = instruction_at(cpu->thread, cpu->thread->place);
    enum operation operation = instruction->operation;

    /* Another thread may have replaced the code. */
    go_to(cpu, cpu->thread->place);
    between_instructions(simulation, cpu);
    bool interrupted =
        cpu->thread->place.slot != SLOT_KERNEL && happens(simulation, TRAIT_INTERRUPTS, 90);

    if (tracer->in_transaction &&
        (interrupted || operation == OPERATION_SYSTEM_CALL || one_in(&simulation->dice, 40))) {
        abort_transaction(simulation, cpu);
        return;
    }
    if (interrupted) {
        interrupt(simulation, cpu);
        return;
    }
    if (operation == OPERATION_SWITCH_OUT)
        switch_out(simulation, cpu);
    if (operation == OPERATION_SWITCH_IN) {
        switch_in(simulation, cpu);
        resume(simulation, cpu);
    }
    if (tracer->enabled)
        VECTOR_PUSH(cpu->truth, (struct executed){tracer->ip, cpu->thread->tid});
    tracer->clock.instructions++;
    run_instruction(simulation, cpu, instruction);
}

void park(struct simulated_thread *thread)
{
    struct place leave = function_in(thread, SLOT_KERNEL, KERNEL_INTERRUPT);
    struct place switched = function_in(thread, SLOT_KERNEL, KERNEL_SCHEDULE);

    leave.index--;
    switched.index += 2;
    VECTOR_PUSH(thread->stack, thread->place);
    VECTOR_PUSH(thread->stack, leave);
    VECTOR_PUSH(thread->stack, switched);
    thread->place = function_in(thread, SLOT_KERNEL, KERNEL_SWITCH_TO);
}

void start_cpu(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct sample_fields stamp = stamp_of(simulation, cpu);

    VECTOR_EACH (thread, simulation->threads)
        if (simulates(simulation, TRAIT_KERNEL) && !(*thread)->on_cpu && !(*thread)->stack.count)
            park(*thread);
    builder_add(&simulation->builder, &(struct record){.type = PERF_RECORD_ITRACE_START,
                                                       .sample = stamp,
                                                       .thread = {stamp.pid, stamp.tid}});
    for (size_t counter = 0; simulates(simulation, TRAIT_PEBS) && counter < PEBS_EVENT_COUNT;
         counter++)
        builder_add(&simulation->builder, &(struct record){.type = PERF_RECORD_AUX_OUTPUT_HW_ID,
                                                           .sample = stamp,
                                                           .hardware_id = counter})
            ->event = BUILDER_FIRST_OWN_EVENT + counter;
    tracer_spend(&cpu->tracer, 100);
    go_to(cpu, cpu->thread->place);
    /* Tracing may have been on before the first PSB. */
    cpu->tracer.enabled =
        one_in(&simulation->dice, 3) && is_traced(simulation, cpu, cpu->thread->place);
    tracer_send_psb(&cpu->tracer);
    resume(simulation, cpu);
}

void stop_cpu(struct simulated_cpu *cpu)
{
    if (cpu->tracer.enabled)
        tracer_send_ip(&cpu->tracer);
    tracer_disable(&cpu->tracer, 0);
    tracer_flush(&cpu->tracer);
}
