/* PEBS records that came through the trace (o), as samples of the events that asked for them. */
#include "synth/samples/pebs.h"

#include "synth/samples/samples.h"

#define FIRST_XMM_REGISTER 32
#define NO_ITEM 0xff
#define LBR_ITEMS 3 /* from, to, info */
#define LBR_LIMIT 32

static void add_registers(const struct pebs_record *record, uint64_t wanted, struct arena *arena,
                          struct sample_detail *detail)
{
    /* perf numbers them AX, BX, CX, DX, SI, DI, BP, SP, IP, FLAGS, six segments, R8 to R15. */
    static const uint8_t items[] = {2,  5,  3,       4,       8,       9,       7,       6,
                                    1,  0,  NO_ITEM, NO_ITEM, NO_ITEM, NO_ITEM, NO_ITEM, NO_ITEM,
                                    10, 11, 12,      13,      14,      15,      16,      17};
    uint64_t *values = arena_allocate(arena, 64 * sizeof(*values));

    detail->registers = values;
    detail->register_abi =
        record->narrow_registers ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    for (unsigned number = 0; number < 64; number++) {
        bool xmm = number >= FIRST_XMM_REGISTER;
        enum pebs_block block = xmm ? PEBS_XMM : PEBS_REGISTERS;
        unsigned item = xmm                        ? number - FIRST_XMM_REGISTER
                        : number < COUNT_OF(items) ? items[number]
                                                   : NO_ITEM;

        if (wanted >> number & 1 && item != NO_ITEM && pebs_has(record, block, item)) {
            detail->register_mask |= UINT64_C(1) << number;
            *values++ = record->items[block][item];
        }
    }
}

static uint64_t last_branch_flags(uint64_t info)
{
    return (info >> 63 ? LAST_BRANCH_MISPREDICTED : LAST_BRANCH_PREDICTED) |
           (info >> 62 & 1 ? LAST_BRANCH_IN_TX : 0U) | (info >> 61 & 1 ? LAST_BRANCH_ABORT : 0U) |
           (info & 0xffff) << LAST_BRANCH_CYCLES_SHIFT;
}

/*
 * The items run on through the three blocks, so two of the branches straddle a block's end. A
 * record with no sign of that is read as perf reads it, with ten branches in each block.
 */
static bool take_recorded_branch(const struct pebs_record *record, unsigned age,
                                 struct last_branch *branch)
{
    unsigned whole = PEBS_ITEM_COUNT - PEBS_ITEM_COUNT % LBR_ITEMS;
    unsigned per_block = pebs_has(record, PEBS_LBR_0, whole) ? PEBS_ITEM_COUNT : whole;
    uint64_t values[LBR_ITEMS];

    for (unsigned part = 0; part < LBR_ITEMS; part++) {
        unsigned position = age * LBR_ITEMS + part, item = position % per_block;
        enum pebs_block block = (enum pebs_block)(PEBS_LBR_0 + position / per_block);

        if (block > PEBS_LBR_2 || !pebs_has(record, block, item))
            return false;
        values[part] = record->items[block][item];
    }
    *branch = (struct last_branch){values[0], values[1], last_branch_flags(values[2])};
    return true;
}

static void add_recorded_branches(const struct pebs_record *record, struct arena *arena,
                                  struct sample_detail *detail)
{
    struct last_branch *branches = arena_allocate(arena, LBR_LIMIT * sizeof(*branches));

    detail->last_branches = branches;
    for (unsigned age = 0; age < LBR_LIMIT; age++)
        if (take_recorded_branch(record, age, &branches[detail->last_branch_count]))
            detail->last_branch_count++;
}

static void add_stacks(const struct synth_input *input, uint64_t fields, uint64_t ip,
                       struct sample_detail *detail)
{
    const struct synthesizer *synthesizer = input->synthesizer;
    const struct pebs_record *record = input->step->detail->pebs;
    const uint32_t *present = record->present;
    struct thread_stack_query query = {.ip = ip,
                                       .kernel_start = synthesizer->kernel_start,
                                       .size = synthesizer->itrace->callchain_size,
                                       .arena = batch_builder_arena(synthesizer->builder)};

    if (fields & PERF_SAMPLE_CALLCHAIN && synthesizer->itrace->callchain)
        thread_stack_callchain(input->stream->stack, &query, detail);
    if (!(fields & PERF_SAMPLE_BRANCH_STACK))
        return;
    query.size = synthesizer->itrace->last_branch_size;
    if (present[PEBS_LBR_0] || present[PEBS_LBR_1] || present[PEBS_LBR_2] ||
        !synthesizer->itrace->last_branch)
        add_recorded_branches(record, query.arena, detail);
    else
        thread_stack_last_branches(input->stream->stack, &query, detail);
}

static void add_weight(const struct pebs_record *record, struct sample_detail *detail)
{
    uint64_t latency = pebs_item_or(record, PEBS_MEMORY, PEBS_LATENCY, 0);

    /* Newer cores pack two latencies into the item: the cache's above the instruction's. */
    detail->weight = latency >> 32 ? (uint16_t)(latency >> 32) : latency;
    detail->instruction_latency = latency >> 32 ? (uint16_t)latency : 0;
    if (!detail->weight)
        detail->weight = (uint32_t)pebs_item_or(record, PEBS_MEMORY, PEBS_TSX, 0);
}

static uint64_t transaction_of(const struct pebs_record *record)
{
    uint64_t reasons = (uint8_t)(pebs_item_or(record, PEBS_MEMORY, PEBS_TSX, 0) >> 32);
    uint64_t status = pebs_item_or(record, PEBS_REGISTERS, PEBS_RAX, 0);
    bool by_xabort = reasons & PERF_TXN_TRANSACTION && status & 1;

    return reasons | (by_xabort ? (status >> 24 & 0xff) << PERF_TXN_ABORT_SHIFT : 0);
}

static void add_pebs_sample(const struct synth_input *input, const struct event *event)
{
    struct synthesizer *synthesizer = input->synthesizer;
    const struct pebs_record *record = input->step->detail->pebs;
    uint64_t fields = event->attr.sample_type;
    struct step step = *input->step;

    step.from = pebs_item_or(record, PEBS_BASIC, PEBS_IP,
                             pebs_item_or(record, PEBS_REGISTERS, PEBS_RIP, step.from));
    step.to = 0;
    step.flags = 0;

    struct synth_input moved = {synthesizer, input->stream, &step};
    uint64_t ticks = pebs_item_or(record, PEBS_BASIC, PEBS_TSC,
                                  synthesizer->setup->timing.timed ? step.ticks : 0);
    struct sample sample;

    if (skip_sample(synthesizer) || !describe_step(&moved, SAMPLE_PEBS, &sample))
        return;
    sample.event = event;
    sample.period = event->attr.freq ? 0 : event->attr.sample_period;
    sample.time = fields & PERF_SAMPLE_TIME && ticks
                      ? timebase_nanoseconds(&synthesizer->setup->timebase, ticks)
                      : 0;
    if (fields & PERF_SAMPLE_ADDR)
        sample.addr = pebs_item_or(record, PEBS_MEMORY, PEBS_ADDRESS, 0);
    if (!batch_builder_add(synthesizer->builder, &sample))
        return;

    struct sample_detail *detail = batch_builder_detail(synthesizer->builder);

    if (fields & PERF_SAMPLE_REGS_INTR &&
        (record->present[PEBS_REGISTERS] || record->present[PEBS_XMM]))
        add_registers(record, event->attr.sample_regs_intr,
                      batch_builder_arena(synthesizer->builder), detail);
    if (fields & PERF_SAMPLE_WEIGHT_TYPE)
        add_weight(record, detail);
    if (fields & PERF_SAMPLE_DATA_SRC)
        detail->data_source = pebs_data_source(synthesizer->features, event, record);
    if (fields & PERF_SAMPLE_TRANSACTION)
        detail->transaction = transaction_of(record);
    add_stacks(input, fields, step.from, detail);
}

static void synthesize(const struct synth_input *input)
{
    const struct event *first_event = input->synthesizer->events[SAMPLE_PEBS];

    if (!first_event)
        return;

    uint64_t counters = pebs_item_or(input->step->detail->pebs, PEBS_BASIC, PEBS_COUNTERS, 0);

    /* Older kernels do not say which event has which counter. */
    do {
        const struct event *event =
            counters ? input->stream->pebs_counters[__builtin_ctzll(counters)] : NULL;

        add_pebs_sample(input, event ? event : first_event);
        counters = event ? counters & (counters - 1) : 0;
    } while (counters);
}

static const struct event *first_pebs_event(const struct recording *recording)
{
    VECTOR_EACH (event, recording_events(recording)->events)
        if ((*event)->attr.aux_output && (*event)->ids.count)
            return *event;
    return NULL;
}

const struct sample_type pebs_samples = {
    .name = "pebs",
    .steps = STEP_PEBS,
    .synthesize = synthesize,
    .find_event = first_pebs_event,
};
