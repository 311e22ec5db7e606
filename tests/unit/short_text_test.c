/* Numbers and durations as reports print them. */
#include "output/text/short_text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Eighths are ties exactly, and thousandths lie a hair to either side of one. */
static void decimals_round_as_printf_does(void **state)
{
    (void)state;
    for (int decimals = 0; decimals <= 3; decimals++) {
        for (unsigned count = 0; count < 20000; count++) {
            const double values[] = {count / 8.0, count / 1000.0, count * 5e10 / 1.0001};

            for (size_t index = 0; index < 3; index++)
                assert_string_equal(short_decimal(values[index], decimals).text,
                                    short_printf("%.*f", decimals, values[index]).text);
        }
    }
}

static void a_duration_has_three_digits(void **state)
{
    (void)state;
    assert_string_equal(short_duration(0).text, "0 ns");
    assert_string_equal(short_duration(999).text, "999 ns");
    assert_string_equal(short_duration(1000).text, "1.00 us");
    assert_string_equal(short_duration(99960).text, "100 us");
    assert_string_equal(short_duration(12345678).text, "12.3 ms");
    assert_string_equal(short_duration(UINT64_MAX).text, "18446744074 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_round_as_printf_does),
        cmocka_unit_test(a_duration_has_three_digits),
    };

    return cmocka_run_group_tests_name("short_text", tests, NULL, NULL);
}
