/* Percentiles and histograms, over values of every size. */
#include "decoder/base/alloc.h"
#include "synth/analysis/distribution.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void percentiles_are_close_and_bars_hold_every_value(void **state)
{
    (void)state;
    for (unsigned bits = 0; bits < 54; bits += 3) {
        struct distribution *distribution = NEW(struct distribution);
        struct histogram_bar bars[HISTOGRAM_BAR_LIMIT];
        uint64_t counted = 0, unit = UINT64_C(1) << bits;

        for (uint64_t value = bits % 2; value < 1000 + bits % 2; value++)
            distribution_add(distribution, value * unit);

        uint64_t p99 = (989 + bits % 2) * unit;
        unsigned count = distribution_histogram(distribution, bars);

        assert_in_range(distribution_percentile(distribution, 99), p99 - p99 / 1000, p99);
        assert_in_range(count, 2, HISTOGRAM_BAR_LIMIT);
        for (unsigned index = 0; index < count; index++) {
            assert_true(index == 0 || bars[index].from >= bars[index - 1].below);
            counted += bars[index].count;
        }
        assert_int_equal(counted, 1000);
        assert_true(bars[count - 1].below > distribution->maximum);
        free(distribution);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_close_and_bars_hold_every_value),
    };

    return cmocka_run_group_tests_name("distribution", tests, NULL, NULL);
}
