#include "tests/random/events.h"

enum block_type {
    BLOCK_REGISTERS = 1,
    BLOCK_BASIC = 4,
    BLOCK_MEMORY = 5,
    BLOCK_LAST_BRANCHES = 8,
    BLOCK_XMM = 16,
};

void add_pebs_events(struct recording_builder *builder, struct dice *dice)
{
    static const char *const names[PEBS_EVENT_COUNT] = {"branch-misses/aux-output/",
                                                        "mem-loads/aux-output/"};
    static const uint64_t fields[] = {PERF_SAMPLE_ADDR, PERF_SAMPLE_WEIGHT, PERF_SAMPLE_CALLCHAIN,
                                      PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_REGS_INTR};

    for (size_t index = 0; index < PEBS_EVENT_COUNT; index++) {
        struct perf_event_attr attr = {.config = PERF_COUNT_HW_BRANCH_MISSES - index,
                                       .sample_period = 1009 + index,
                                       .sample_type = PERF_SAMPLE_PERIOD,
                                       .aux_output = 1};

        for (size_t field = 0; field < COUNT_OF(fields); field++)
            attr.sample_type |= one_in(dice, 2) ? fields[field] : 0;
        if (attr.sample_type & PERF_SAMPLE_REGS_INTR)
            attr.sample_regs_intr = roll_word(dice) & UINT64_C(0xffffffff00ff03ff);
        if (attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
        VECTOR_PUSH(builder->events, (struct builder_event){names[index], attr});
    }
}

static void send(struct tracer *tracer, enum packet_kind kind, unsigned detail, uint64_t payload)
{
    tracer_send(tracer,
                (struct packet){.kind = kind, .detail = (uint16_t)detail, .payload = payload});
}

/* The packet's IP bit is set, and a FUP follows, only if branches are being traced. */
static void send_with_ip(struct tracer *tracer, struct packet packet)
{
    packet.has_ip = tracer->enabled;
    tracer_send(tracer, packet);
    if (packet.has_ip)
        tracer_send_ip(tracer);
}

static void send_random_block(struct tracer *tracer, enum block_type type, unsigned items)
{
    bool narrow = type == BLOCK_REGISTERS && tracer->is_32_bit;

    if (one_in(&tracer->dice, 2))
        return;
    send(tracer, PACKET_BBP, narrow ? BLOCK_ITEMS_4_BYTES : BLOCK_ITEMS_8_BYTES, type);
    for (unsigned item = 0; item < items; item++) {
        uint64_t value = roll_word(&tracer->dice) >> (narrow ? 32 : 20);
        bool is_address = type == BLOCK_LAST_BRANCHES ? item % 3 != 2 : item == 1;

        if (!one_in(&tracer->dice, 12))
            send(tracer, PACKET_BIP, item, is_address && !narrow ? tracer->ip : value);
    }
}

void send_pebs_record(struct tracer *tracer)
{
    struct dice *dice = &tracer->dice;

    if (!one_in(dice, 8)) {
        send(tracer, PACKET_BBP, BLOCK_ITEMS_8_BYTES, BLOCK_BASIC);
        send(tracer, PACKET_BIP, 0, tracer->ip);
        send(tracer, PACKET_BIP, 1, roll(dice, 1 << PEBS_EVENT_COUNT));
        if (!one_in(dice, 4))
            send(tracer, PACKET_BIP, 2, tracer->clock.tsc - roll(dice, 100));
    }
    send_random_block(tracer, BLOCK_MEMORY, 4);
    send_random_block(tracer, BLOCK_REGISTERS, tracer->is_32_bit ? 10 : 18);
    if (one_in(dice, 3))
        send_random_block(tracer, BLOCK_XMM, 32);
    send_random_block(tracer, BLOCK_LAST_BRANCHES, 3 * roll_between(dice, 1, 4));
    if (one_in(dice, 4))
        send(tracer, PACKET_BEP, 0, 0);
    else
        send_with_ip(tracer, (struct packet){.kind = PACKET_BEP});
}

void send_ptwrite(struct tracer *tracer)
{
    struct packet packet = {.kind = PACKET_PTWRITE, .payload = roll_word(&tracer->dice)};

    if (one_in(&tracer->dice, 4))
        packet.payload = load_le("text", 4);
    if (one_in(&tracer->dice, 2))
        packet.detail = PTWRITE_8_BYTES;
    else
        packet.payload &= UINT32_MAX;
    if (tracer->builder->config & PT_CONFIG_FUP_ON_PTW)
        send_with_ip(tracer, packet);
    else
        tracer_send(tracer, packet);
}

void send_power_events(struct tracer *tracer)
{
    struct dice *dice = &tracer->dice;

    if (tracer->enabled && !one_in(dice, 4)) {
        send(tracer, PACKET_MWAIT, 0, roll_word(dice) & UINT64_C(0x3000000ff));
        send(tracer, PACKET_PWRE, 0, roll_word(dice) & 0xff80);
    }
    send_with_ip(tracer, (struct packet){.kind = PACKET_EXSTOP});
    tracer_sleep_until(tracer, tracer->clock.tsc + roll(dice, 3000));
    send(tracer, PACKET_PWRX, 0, roll_word(dice) & 0xdff);
}

void send_control_flow_event(struct tracer *tracer, bool before_interrupt)
{
    struct dice *dice = &tracer->dice;
    struct packet event = {.kind = PACKET_CFE, .payload = roll(dice, 256)};

    event.detail = before_interrupt ? 1 : (uint16_t)roll(dice, 32);
    for (unsigned count = roll(dice, 3); count; count--) {
        unsigned type = roll(dice, 5);

        send(tracer, PACKET_EVD, type, roll_word(dice));
    }
    if (before_interrupt)
        tracer_send(tracer, event);
    else
        send_with_ip(tracer, event);
}
