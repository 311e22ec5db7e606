/* The query decoder's time, in the cases that query_lockstep_test's random traces do not reach. */
#include "decoder/base/alloc.h"
#include "decoder/time/timer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define P(name, value) ((struct packet){.kind = PACKET_##name, .payload = (value)})
#define TIME_AFTER(options, ...)                                                                   \
    time_after(options, (const struct packet[]){__VA_ARGS__},                                      \
               COUNT_OF(((struct packet[]){__VA_ARGS__})))

/* An MTC every 256 ticks, and a cycle is a tick at ratio 10. */
static const struct timer_options usual = {16, 1, 4, .nominal_ratio = 10};

static struct query_time time_after(struct timer_options options, const struct packet *packets,
                                    size_t count)
{
    struct timer timer = {.options = options};
    bool in_psb = false;

    for (const struct packet *packet = packets; packet < packets + count; packet++) {
        timer_apply(&timer, packet, in_psb);
        in_psb = packet->kind == PACKET_PSB || (in_psb && packet->kind != PACKET_PSBEND);
    }
    return timer.now;
}

static void only_the_first_tma_after_a_tsc_places_mtcs(void **state)
{
    (void)state;
    assert_int_equal(TIME_AFTER(usual, P(TSC, 1000), P(MTC, 1), P(MTC, 2)).ticks, 1000);
    assert_int_equal(TIME_AFTER(usual, P(TSC, 1000), P(TMA, 0), P(TMA, 8), P(MTC, 1)).ticks, 1256);
    assert_int_equal(TIME_AFTER(usual, P(TMA, 0), P(MTC, 1), P(MTC, 2)).ticks, 256);
}

static void an_mtc_needs_both_halves_of_the_ratio(void **state)
{
    (void)state;
    assert_int_equal(TIME_AFTER((struct timer_options){.ticks_numerator = 1}, P(MTC, 1)).lost_mtc,
                     1);
    assert_int_equal(TIME_AFTER((struct timer_options){.ticks_denominator = 1}, P(MTC, 1)).lost_mtc,
                     1);
}

static void mtcs_without_a_cyc_account_for_cycles_until_a_tsc(void **state)
{
    (void)state;
    assert_int_equal(TIME_AFTER(usual, P(CBR, 10), P(MTC, 1), P(MTC, 2), P(CYC, 300)).ticks, 300);
    assert_int_equal(
        TIME_AFTER(usual, P(CBR, 10), P(MTC, 1), P(MTC, 2), P(TSC, 1000), P(CYC, 300)).ticks, 1300);
}

static void calibration_by_tsc_allows_for_a_wrap(void **state)
{
    const uint64_t before_wrap = (UINT64_C(1) << 56) - 100;

    (void)state;
    assert_int_equal(
        TIME_AFTER(usual, P(TSC, before_wrap), P(CYC, 100), P(PSB, 0), P(TSC, 100), P(CYC, 10))
            .ticks,
        120);
}

static void a_ratio_of_zero_gives_no_rate(void **state)
{
    (void)state;
    assert_int_equal(TIME_AFTER(usual, P(CBR, 10), P(CBR, 0), P(CYC, 5)).lost_cyc, 1);
    assert_int_equal(TIME_AFTER(usual, P(CBR, 10), P(PSB, 0), P(CBR, 0), P(CYC, 5)).ticks, 5);
}

/* Of a period of 4096 ticks with a PSB and these cycles, where a cycle was a tick before. */
static uint64_t ticks_of_next_cycle(uint64_t cycles)
{
    const struct timer_options options = {256, 1, 4, .nominal_ratio = 10, .loses_cyc_at_psb = true};

    return TIME_AFTER(options, P(CBR, 10), P(MTC, 1), P(CYC, cycles), P(PSB, 0), P(MTC, 2),
                      P(CYC, 1))
               .ticks -
           4096;
}

static void skl168_is_assumed_when_nearly_4096_cycles_are_missing(void **state)
{
    (void)state;
    assert_int_equal(ticks_of_next_cycle(255), 1);
    assert_int_equal(ticks_of_next_cycle(256), 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_first_tma_after_a_tsc_places_mtcs),
        cmocka_unit_test(an_mtc_needs_both_halves_of_the_ratio),
        cmocka_unit_test(mtcs_without_a_cyc_account_for_cycles_until_a_tsc),
        cmocka_unit_test(calibration_by_tsc_allows_for_a_wrap),
        cmocka_unit_test(a_ratio_of_zero_gives_no_rate),
        cmocka_unit_test(skl168_is_assumed_when_nearly_4096_cycles_are_missing),
    };

    return cmocka_run_group_tests_name("timer", tests, NULL, NULL);
}
