/* How a CPU's trace gets into the file: whole, in buffers, in snapshots, damaged, or not at all. */
#include "tests/random/machine.h"

#define TRIG_OPCODE 0xd9
#define MODE_OPCODE 0x99
#define MODE_LEAF_TSX 1

void add_sample(struct simulation *simulation, struct simulated_cpu *cpu, struct bytes trace)
{
    bool in_kernel = cpu->tracer.ip >= KERNEL_ADDRESS;
    struct record record = {.type = PERF_RECORD_SAMPLE,
                            .misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                            .sample = stamp_of(simulation, cpu)};
    size_t padded = (trace.size + 7) / 8 * 8;
    uint8_t *copy = arena_allocate(&simulation->builder.arena, padded + 1);

    if (trace.size)
        memcpy(copy, trace.data, trace.size);
    record.sample.ip = cpu->tracer.ip;
    record.sample.period = 100000;
    record.sample.aux = (struct bytes){copy, padded};
    builder_add(&simulation->builder, &record)->event = simulation->sample_event;
}

static bool spells_mode_tsx(const uint8_t *pair)
{
    return pair[0] == MODE_OPCODE && pair[1] >> 5 == MODE_LEAF_TSX;
}

static void damage(struct simulated_cpu *cpu, bool with_transactions)
{
    struct dice *dice = &cpu->tracer.dice;
    uint8_t *bytes = cpu->tracer.trace.bytes.items;

    for (size_t offset = cpu->delivered; offset < cpu->tracer.trace.bytes.count; offset++) {
        if (one_in(dice, 400))
            bytes[offset] = (uint8_t)roll(dice, 256);
        if (bytes[offset] == TRIG_OPCODE) /* which perf does not know */
            bytes[offset]--;
        if (!with_transactions && offset && spells_mode_tsx(bytes + offset - 1))
            bytes[offset] &= 0x1f;
    }
}

void deliver(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct tracer *tracer = &cpu->tracer;
    size_t start = cpu->delivered, end = tracer->trace.bytes.count;
    size_t window = 4 * tracer->psb_interval;

    if (start == end)
        return;
    if (simulates(simulation, TRAIT_DAMAGE))
        damage(cpu, simulates(simulation, TRAIT_TSX));
    cpu->delivered = end;
    if (simulates(simulation, TRAIT_SNAPSHOTS) || simulates(simulation, TRAIT_AUX_SAMPLES))
        start = end > window ? end - window : 0;
    if (simulates(simulation, TRAIT_AUX_SAMPLES)) {
        add_sample(simulation, cpu, trace_since(&tracer->trace, start));
        return;
    }
    builder_add_trace(&simulation->builder, cpu->ring, trace_since(&tracer->trace, start), start,
                      tracer->clock.tsc + 1);
    if (simulates(simulation, TRAIT_PIPE) && one_in(&simulation->dice, 3))
        builder_add(&simulation->builder, &(struct record){.type = RECORD_FINISHED_ROUND});
}

static void maybe_lose(struct simulation *simulation, struct simulated_cpu *cpu)
{
    struct dice *dice = &simulation->dice;
    bool overflows = simulates(simulation, TRAIT_OVERFLOW) && one_in(dice, 250);

    if (!overflows && !(simulates(simulation, TRAIT_LOST) && one_in(dice, 600)))
        return;
    tracer_mute(&cpu->tracer);
    cpu->muted_for = roll_between(dice, 1, 60);
    cpu->overflowed = overflows;
    if (overflows)
        return;
    deliver(simulation, cpu);
    builder_add(&simulation->builder, &(struct record){.type = PERF_RECORD_AUX,
                                                       .sample = stamp_of(simulation, cpu),
                                                       .aux = {.flags = PERF_AUX_FLAG_TRUNCATED}});
}

void maybe_deliver(struct simulation *simulation, struct simulated_cpu *cpu)
{
    bool in_buffers = simulates(simulation, TRAIT_SPLIT) ||
                      simulates(simulation, TRAIT_SNAPSHOTS) ||
                      simulates(simulation, TRAIT_AUX_SAMPLES);

    if (!cpu->muted_for)
        maybe_lose(simulation, cpu);
    else if (--cpu->muted_for == 0)
        (cpu->overflowed ? tracer_end_overflow : tracer_restart)(&cpu->tracer);
    if (in_buffers && one_in(&simulation->dice, 250))
        deliver(simulation, cpu);
}
