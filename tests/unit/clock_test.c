/* Time from TSC, TMA, MTC, CYC and CBR packets. */
#include "decoder/base/alloc.h"
#include "decoder/packet/clock.h"
#include "decoder/packet/stretch.h"
#include "tests/support/packet_soup.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define WRAP (UINT64_C(1) << 56)
#define START 1000000

/* 100 ticks to a crystal tick, and a cycle is a tick at ratio 20. */
static struct clock started_clock(struct clock_settings *settings, unsigned mtc_shift,
                                  uint16_t crystal_ticks)
{
    struct clock clock = {.reference = START};

    *settings = (struct clock_settings){100, 1, mtc_shift, 20};
    assert_true(clock_tsc(&clock, settings, START, false));
    assert_true(
        clock_tma(&clock, settings, &(struct packet){.payload = crystal_ticks, .detail = 7}));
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
    clock.horizon = 2 * START;
    clock_tsc(&clock, &settings, START - 10, false);
    assert_int_equal(clock.now, START);
    assert_int_equal(clock.last_tsc, START - 10);
    clock_tsc(&clock, &settings, 10, false);
    assert_int_equal(clock.now, START);
    clock.horizon = WRAP + START;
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

static bool is_frequent(const struct packet *packet)
{
    return (packet->kind == PACKET_TNT && packet->length == 1) ||
           (packet->kind == PACKET_CYC && packet->length <= 2) ||
           (packet->kind == PACKET_TIP && packet->length > 1 && packet->length <= 7);
}

static bool read_next(struct stretch stretch, struct packet *packet)
{
    return packet_read(stretch.at, stretch.end, &stretch.context, packet) == PACKET_OK;
}

/* Random bytes, except that most packets start as a frequent one. */
static void fill_with_frequent_packets(uint8_t *at, const uint8_t *end, uint64_t *random)
{
    while (at < end) {
        bool any = soup_random(random) % 32 == 0;
        struct packet packet;
        bool frequent;

        do {
            for (ptrdiff_t index = 0; index < 8 && index < end - at; index++)
                at[index] = (uint8_t)soup_random(random);
            frequent =
                read_next((struct stretch){.at = at, .end = end}, &packet) && is_frequent(&packet);
        } while (!frequent && !any);
        at += frequent ? packet.length : 1;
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
        struct stretch read = {data, data + size, CONTEXT_NO_BLOCK, round, round / 100 % 2};
        struct stretch skipped = read;
        struct packet packet;

        fill_with_frequent_packets(data, data + size, &random);
        stretch_skip_frequent(&skipped);
        for (; read.at < skipped.at; read.at += packet.length) {
            assert_true(read_next(read, &packet) && is_frequent(&packet));
            read.after_cyc = packet.kind == PACKET_CYC;
            read.cycles += read.after_cyc ? packet.payload : 0;
        }
        assert_ptr_equal(skipped.at, read.at);
        assert_int_equal(skipped.cycles, read.cycles);
        assert_true(skipped.after_cyc == read.after_cyc || *read.at % 4 == 3);
        if (read.end - read.at > PACKET_MAX_LENGTH)
            assert_false(read_next(read, &packet) && is_frequent(&packet));
        long_skips += skipped.at - data > 32;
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
    };

    return cmocka_run_group_tests_name("clock", tests, NULL, NULL);
}
