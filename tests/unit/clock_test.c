/* Time from TSC, TMA, MTC, CYC and CBR packets. */
#include "decoder/base/alloc.h"
#include "decoder/time/clock.h"
#include "decoder/time/cycle_scan.h"
#include "tests/support/packet_soup.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define WRAP (UINT64_C(1) << 56)
#define START 1000000

/* 100 ticks to a CTC tick, and a cycle is a tick at ratio 20. */
static struct clock started_clock(struct clock_settings *settings, unsigned mtc_shift,
                                  uint16_t ctc_ticks)
{
    struct clock clock = {.reference = START};

    *settings = (struct clock_settings){100, 1, mtc_shift, 20};
    assert_true(clock_tsc(&clock, settings, START, false));
    assert_true(clock_tma(&clock, settings, &(struct packet){.payload = ctc_ticks, .detail = 7}));
    return clock;
}

static uint64_t after_mtc(struct clock *clock, const struct clock_settings *settings, uint32_t mtc)
{
    assert_true(clock_mtc(clock, settings, mtc, false, (struct bytes){0}, CONTEXT_NO_BLOCK));
    return clock->now;
}

static void the_top_byte_comes_from_the_nearest_tsc(void **state)
{
    (void)state;
    assert_int_equal(clock_full_tsc(5, 3 * WRAP + 9), 3 * WRAP + 5);
    assert_int_equal(clock_full_tsc(WRAP - 5, 3 * WRAP + 9), 3 * WRAP - 5);
    assert_int_equal(clock_full_tsc(5, 3 * WRAP - 9), 3 * WRAP + 5);
}

static void time_never_steps_back_but_may_wrap(void **state)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    (void)state;
    clock.buffer_end = 2 * START;
    clock_tsc(&clock, &settings, START - 10, false);
    assert_int_equal(clock.now, START);
    assert_int_equal(clock.last_tsc, START - 10);
    clock_tsc(&clock, &settings, 10, false);
    assert_int_equal(clock.now, START);
    clock.buffer_end = WRAP + START;
    clock_tsc(&clock, &settings, 10, false);
    assert_int_equal(clock.now, WRAP + 10);
}

static void mtc_counts_from_the_boundary_before_the_tma(void **state)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 3, 254 * 8 + 5);
    uint64_t boundary = START - 7 - 5 * 100;

    (void)state;
    assert_int_equal(after_mtc(&clock, &settings, 255), boundary + 800);
    assert_int_equal(after_mtc(&clock, &settings, 2), boundary + 4 * 800);
    assert_int_equal(after_mtc(&clock, &settings, 2), boundary + 260 * 800);
    clock_lose(&clock);
    assert_false(clock_mtc(&clock, &settings, 3, false, (struct bytes){0}, CONTEXT_NO_BLOCK));
}

static void a_long_mtc_period_has_bits_that_the_tma_lacks(void **state)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 9, 127 << 9);

    (void)state;
    assert_int_equal(after_mtc(&clock, &settings, 0x00), START - 7 + 51200);
    assert_int_equal(after_mtc(&clock, &settings, 0x81), START - 7 + 130 * 51200);
}

static void cycles_go_by_the_ratio_until_an_mtc_measures_them(void **state)
{
    /* CYC 16, TNT, CYC 384, MTC 2: 400 cycles in 100 ticks. */
    static const uint8_t ahead[32] = {0x83, 0x06, 0x07, 0x18, 0x59, 0x02};
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    (void)state;
    assert_false(clock_cyc(&clock, 5));
    assert_true(clock_cbr(&clock, &settings, 40));
    assert_true(clock_cyc(&clock, 60));
    assert_int_equal(clock.now, START + 30);
    clock_mtc(&clock, &settings, 1, true, (struct bytes){ahead, sizeof(ahead)}, CONTEXT_NO_BLOCK);
    clock_cyc(&clock, 16);
    assert_int_equal(clock.now, START + 93 + 4);
}

static void a_measurement_across_sleep_is_refused(void **state)
{
    /* CYC 16, MTC 2: far too few cycles for 100 ticks. */
    static const uint8_t ahead[] = {0x83, 0x59, 0x02};
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    (void)state;
    clock_cbr(&clock, &settings, 40);
    clock_mtc(&clock, &settings, 1, true, (struct bytes){ahead, sizeof(ahead)}, CONTEXT_NO_BLOCK);
    clock_cyc(&clock, 16);
    assert_int_equal(clock.now, START + 93 + 8);
}

static void half_a_wrap_from_the_reference_keeps_its_top_byte(void **state)
{
    (void)state;
    assert_int_equal(clock_full_tsc(5, 3 * WRAP + WRAP / 2 + 5), 3 * WRAP + 5);
    assert_int_equal(clock_full_tsc(WRAP / 2 + 5, 3 * WRAP + 5), 3 * WRAP + WRAP / 2 + 5);
}

static uint64_t after_tsc(uint64_t payload, uint64_t buffer_end)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    clock.buffer_end = buffer_end;
    assert_true(clock_tsc(&clock, &settings, payload, false));
    return clock.now;
}

static void a_tsc_has_wrapped_if_far_behind_and_the_buffer_allows(void **state)
{
    (void)state;
    assert_int_equal(after_tsc(START - 0xffff, 0), START);
    assert_int_equal(after_tsc(START - 0x10000, 0), WRAP + START - 0x10000);
    assert_int_equal(after_tsc(10, WRAP + 10), START);
    assert_int_equal(after_tsc(10, WRAP + 11), WRAP + 10);
    assert_false(clock_tsc(&(struct clock){0}, &(struct clock_settings){0}, START, false));
}

static void an_mtc_needs_the_tma_of_the_last_tsc(void **state)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);
    const struct packet tma = {0};

    (void)state;
    clock_tsc(&clock, &settings, START - 150, false);
    assert_false(clock_tma(&clock, &(struct clock_settings){0, 1, 0, 20}, &tma));
    assert_false(clock_tma(&clock, &(struct clock_settings){1, 0, 0, 20}, &tma));
    assert_false(clock_mtc(&clock, &settings, 1, false, (struct bytes){0}, CONTEXT_NO_BLOCK));
    assert_true(clock_tma(&clock, &settings, &tma));
    assert_int_equal(after_mtc(&clock, &settings, 1), START);
    assert_int_equal(after_mtc(&clock, &settings, 2), START + 50);
}

static void mtcs_neither_gather_rounding_nor_overflow(void **state)
{
    const struct clock_settings settings = {UINT32_MAX, UINT32_MAX - 2, 8, 20};
    struct clock clock = {.reference = START};

    (void)state;
    clock_tsc(&clock, &settings, START, false);
    clock_tma(&clock, &settings, &(struct packet){0});
    for (unsigned wraps = 1; wraps < 1 << 17; wraps++)
        after_mtc(&clock, &settings, 0);
    assert_int_equal(after_mtc(&clock, &settings, 0), START + (UINT64_C(1) << 33) + 4);
}

static void cycles_count_from_a_new_ratio_or_a_tsc_that_follows_a_cyc(void **state)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    (void)state;
    clock_cbr(&clock, &settings, 40);
    clock_cyc(&clock, 3);
    assert_false(clock_cbr(&clock, &settings, 40));
    clock_cyc(&clock, 3);
    assert_int_equal(clock.now, START + 3);
    clock_tsc(&clock, &settings, START + 10, false);
    clock_cyc(&clock, 20);
    assert_int_equal(clock.now, START + 13);
    clock_tsc(&clock, &settings, START + 20, true);
    clock_cyc(&clock, 20);
    assert_int_equal(clock.now, START + 30);
}

#define P(name, value) ((struct packet){.kind = PACKET_##name, .payload = (value)})
#define AHEAD(...) (const struct packet[]){__VA_ARGS__}, COUNT_OF(((struct packet[]){__VA_ARGS__}))
/* What 1000 cycles take at ratio 40. */
#define NOMINAL 500

/* An MTC of 1 that follows a CYC, and has these packets ahead of it. */
static void measure(struct clock *clock, const struct clock_settings *settings,
                    const struct packet *packets, size_t count)
{
    uint8_t bytes[8 * PACKET_MAX_LENGTH];
    enum packet_context context = CONTEXT_NO_BLOCK;
    size_t size = 0;

    for (size_t index = 0; index < count; index++)
        size += packet_write(bytes + size, &context, &packets[index]);
    assert_true(clock_mtc(clock, settings, 1, true, (struct bytes){bytes, size}, CONTEXT_NO_BLOCK));
}

static uint64_t ticks_of_1000_cycles(struct clock *clock)
{
    uint64_t before = clock->now;

    assert_true(clock_cyc(clock, 1000));
    return clock->now - before;
}

/* At ratio 40, with an MTC every 100 ticks. */
static uint64_t measured(const struct packet *packets, size_t count)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    clock_cbr(&clock, &settings, 40);
    measure(&clock, &settings, packets, count);
    return ticks_of_1000_cycles(&clock);
}

static void a_measurement_ends_at_the_first_mtc_that_follows_a_cyc(void **state)
{
    (void)state;
    assert_int_equal(measured(AHEAD(P(CYC, 400), P(PAD, 0), P(MTC, 2))), 250);
    assert_int_equal(measured(AHEAD(P(CYC, 400), P(TRIG, 1), P(MTC, 2), P(CYC, 1200), P(MTC, 3))),
                     125);
    assert_int_equal(measured(AHEAD(P(MTC, 2), P(CYC, 1600), P(MTC, 3))), NOMINAL);
    assert_int_equal(measured(AHEAD(P(CYC, 400))), NOMINAL);
}

static void some_packets_spoil_a_measurement(void **state)
{
    const uint64_t spoilers = PACKET_BIT(TIP_PGD) | PACKET_BIT(TRACESTOP) | PACKET_BIT(OVF) |
                              PACKET_BIT(EXSTOP) | PACKET_BIT(MWAIT) | PACKET_BIT(PWRE) |
                              PACKET_BIT(PWRX) | PACKET_BIT(TSC) | PACKET_BIT(TMA);

    (void)state;
    for (enum packet_kind kind = 0; kind < PACKET_KIND_COUNT; kind++)
        if (kind != PACKET_MTC)
            assert_int_equal(measured(AHEAD({.kind = kind}, P(CYC, 400), P(MTC, 2))),
                             packet_is_in(kind, spoilers) ? NOMINAL : 250);
}

static void a_measurement_must_suit_one_ratio(void **state)
{
    (void)state;
    assert_int_equal(measured(AHEAD(P(CYC, 160), P(MTC, 2))), 625);
    assert_int_equal(measured(AHEAD(P(CYC, 159), P(MTC, 2))), NOMINAL);
    assert_int_equal(measured(AHEAD(P(CBR, 20), P(CBR, 20), P(CYC, 100), P(MTC, 2))), 1000);
    assert_int_equal(measured(AHEAD(P(CBR, 20), P(CBR, 21), P(CYC, 400), P(MTC, 2))), NOMINAL);
    /* The reserved byte counts as part of the ratio. */
    assert_int_equal(measured(AHEAD(P(CBR, 0x114), P(CBR, 0x114), P(CYC, 4000), P(MTC, 2))), 25);
}

static void a_measurement_outlasts_a_cbr_but_not_the_next_mtc(void **state)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    (void)state;
    measure(&clock, &settings, AHEAD(P(CYC, 50), P(MTC, 2)));
    assert_int_equal(ticks_of_1000_cycles(&clock), 2000);
    clock_cbr(&clock, &settings, 40);
    assert_int_equal(ticks_of_1000_cycles(&clock), 2000);
    measure(&clock, &settings, AHEAD(P(OVF, 0)));
    clock_cbr(&clock, &settings, 10);
    assert_int_equal(ticks_of_1000_cycles(&clock), 2000);
    clock_cbr(&clock, &settings, 40);
    assert_int_equal(ticks_of_1000_cycles(&clock), NOMINAL);
}

/* Without a ratio, a CYC is of use only after a measurement. */
static bool measures_from(uint64_t now, const struct packet *packets, size_t count)
{
    struct clock_settings settings;
    struct clock clock = started_clock(&settings, 0, 0);

    clock.now = now;
    measure(&clock, &settings, packets, count);
    return clock_cyc(&clock, 1);
}

static void a_measurement_needs_cycles_and_no_step_back(void **state)
{
    (void)state;
    assert_true(measures_from(START + 193, AHEAD(P(CYC, 50), P(MTC, 2))));
    assert_false(measures_from(START + 194, AHEAD(P(CYC, 50), P(MTC, 2))));
    assert_false(measures_from(START, AHEAD(P(CYC, 0), P(MTC, 2))));
}

static bool is_frequent(const struct packet *packet)
{
    return (packet->kind == PACKET_TNT && packet->length == 1) ||
           (packet->kind == PACKET_CYC && packet->length <= 2) ||
           (packet->kind == PACKET_TIP && packet->length > 1 && packet->length <= 7);
}

static bool next_is_frequent(struct packet_iterator *packets)
{
    return packet_next(packets) && is_frequent(&packets->packet);
}

/* Random bytes, except that most packets start as a frequent one. */
static void fill_with_frequent_packets(uint8_t *at, const uint8_t *end, uint64_t *random)
{
    while (at < end) {
        bool any = soup_random(random) % 32 == 0;
        struct packet_iterator packets;
        bool frequent;

        do {
            for (ptrdiff_t index = 0; index < 8 && index < end - at; index++)
                at[index] = (uint8_t)soup_random(random);
            packets = (struct packet_iterator){.at = at, .end = end};
            frequent = next_is_frequent(&packets);
        } while (!frequent && !any);
        at += frequent ? packets.packet.length : 1;
    }
}

static void skipping_agrees_with_reading_each_packet(void **state)
{
    uint64_t random = 1;
    unsigned long_skips = 0;

    (void)state;
    for (unsigned round = 0; round < 20000; round++) {
        size_t size = 1 + round % 100;
        uint8_t *data = allocate(size, 1);
        struct cycle_scan read = {{.at = data, .end = data + size}, round, round / 100 % 2};
        struct cycle_scan skipped = read;
        struct packet_iterator *packets = &read.packets;

        fill_with_frequent_packets(data, data + size, &random);
        cycle_scan_frequent(&skipped);
        while (packets->at < skipped.packets.at) {
            assert_true(next_is_frequent(packets));
            read.after_cyc = packets->packet.kind == PACKET_CYC;
            read.cycles += read.after_cyc ? packets->packet.payload : 0;
        }
        assert_ptr_equal(skipped.packets.at, packets->at);
        assert_int_equal(skipped.cycles, read.cycles);
        assert_true(skipped.after_cyc == read.after_cyc || *packets->at % 4 == 3);
        if (packets->end - packets->at > PACKET_MAX_LENGTH)
            assert_false(next_is_frequent(packets));
        long_skips += skipped.packets.at - data > 32;
        free(data);
    }
    assert_in_range(long_skips, 2000, 18000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_top_byte_comes_from_the_nearest_tsc),
        cmocka_unit_test(time_never_steps_back_but_may_wrap),
        cmocka_unit_test(mtc_counts_from_the_boundary_before_the_tma),
        cmocka_unit_test(a_long_mtc_period_has_bits_that_the_tma_lacks),
        cmocka_unit_test(cycles_go_by_the_ratio_until_an_mtc_measures_them),
        cmocka_unit_test(a_measurement_across_sleep_is_refused),
        cmocka_unit_test(skipping_agrees_with_reading_each_packet),
        cmocka_unit_test(half_a_wrap_from_the_reference_keeps_its_top_byte),
        cmocka_unit_test(a_tsc_has_wrapped_if_far_behind_and_the_buffer_allows),
        cmocka_unit_test(an_mtc_needs_the_tma_of_the_last_tsc),
        cmocka_unit_test(mtcs_neither_gather_rounding_nor_overflow),
        cmocka_unit_test(cycles_count_from_a_new_ratio_or_a_tsc_that_follows_a_cyc),
        cmocka_unit_test(a_measurement_ends_at_the_first_mtc_that_follows_a_cyc),
        cmocka_unit_test(some_packets_spoil_a_measurement),
        cmocka_unit_test(a_measurement_must_suit_one_ratio),
        cmocka_unit_test(a_measurement_outlasts_a_cbr_but_not_the_next_mtc),
        cmocka_unit_test(a_measurement_needs_cycles_and_no_step_back),
    };

    return cmocka_run_group_tests_name("clock", tests, NULL, NULL);
}
