#include "decoder/base/alloc.h"
#include "synth/setup/itrace.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static struct itrace_options parsed(const char *text)
{
    struct itrace_options options = itrace_defaults();
    struct failure failure;

    assert_true(itrace_parse(&options, text, &failure));
    return options;
}

static void the_first_option_replaces_the_defaults_and_the_next_adds(void **state)
{
    struct itrace_options options = parsed("w");
    struct failure failure;

    (void)state;
    assert_true(options.given && options.ptwrites);
    assert_false(options.branches || options.errors);
    assert_true(itrace_parse(&options, "r", &failure));
    assert_true(options.ptwrites && options.branches && options.returns && !options.calls);
    assert_true(parsed(NULL).calls && parsed(NULL).errors);
}

static void periods_have_units(void **state)
{
    static const struct {
        const char *text;
        uint64_t period;
        enum period_unit unit;
    } cases[] = {
        {"i", 100000, PERIOD_NANOSECONDS},     {"i7", 7, PERIOD_NANOSECONDS},
        {"i0nse", 0, PERIOD_NANOSECONDS},      {"i3usg", 3000, PERIOD_NANOSECONDS},
        {"y2ms", 2000000, PERIOD_NANOSECONDS}, {"i, 5 t", 5, PERIOD_TICKS},
        {"i9iy", 9, PERIOD_INSTRUCTIONS},      {"i9iy4", 4, PERIOD_INSTRUCTIONS},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_int_equal(parsed(cases[index].text).period, cases[index].period);
        assert_int_equal(parsed(cases[index].text).period_unit, cases[index].unit);
    }
}

static void letters_take_sizes_and_flags(void **state)
{
    struct itrace_options options = parsed("g4Lqqs50e-o -ld+a");

    (void)state;
    assert_true(options.callchain && options.add_last_branch && !options.last_branch);
    assert_int_equal(options.callchain_size, 4);
    assert_int_equal(options.last_branch_size, 64);
    assert_int_equal(options.quick, 2);
    assert_int_equal(options.skip, 50);
    assert_int_equal(options.error_minus, ITRACE_FLAG('o') | ITRACE_FLAG('l'));
    assert_int_equal(options.log_plus, ITRACE_FLAG('a'));
}

static void a_mistake_says_what_was_expected(void **state)
{
    static const char *const cases[][2] = {
        {"i10g", "in 'i10g', a unit (i, t, ns, us or ms) should follow 'i10'"},
        {"g1025", "in 'g1025', a size is not between 1 and 1024"},
        {"l0", "in 'l0', a size is not between 1 and 1024"},
        {"s", "in 's', a number should follow 's'"},
        {"e-", "in 'e-', a lower-case letter should follow 'e-'"},
        {"i99999999999999999ms", "in 'i99999999999999999ms', the period is too long"},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct itrace_options options = itrace_defaults();
        struct failure failure;

        assert_false(itrace_parse(&options, cases[index][0], &failure));
        assert_string_equal(failure.message, cases[index][1]);
    }
}

static void an_unknown_letter_is_answered_with_those_that_have_an_effect(void **state)
{
    static const char start[] = "'=b' should begin with one of the letters ";
    struct itrace_options options = itrace_defaults();
    struct failure first, later, ignored;
    const char *listed = first.message + strlen(start);
    char wanted[sizeof(later.message) * 2];

    (void)state;
    assert_false(itrace_parse(&options, "=b", &first));
    assert_memory_equal(first.message, start, strlen(start));
    assert_false(itrace_parse(&options, "b=", &later));
    snprintf(wanted, sizeof(wanted), "in 'b=', one of the letters %s should follow 'b'", listed);
    assert_string_equal(later.message, wanted);
    for (int letter = 'A'; letter <= 'z'; letter++) {
        const char text[] = {(char)letter, letter == 's' ? '1' : '\0', '\0'};
        bool has_effect = itrace_parse(&options, text, &ignored) && !strchr("fmtaM", letter);

        assert_int_equal(strchr(listed, letter) ? letter : 0, has_effect ? letter : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_option_replaces_the_defaults_and_the_next_adds),
        cmocka_unit_test(periods_have_units),
        cmocka_unit_test(letters_take_sizes_and_flags),
        cmocka_unit_test(a_mistake_says_what_was_expected),
        cmocka_unit_test(an_unknown_letter_is_answered_with_those_that_have_an_effect),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
