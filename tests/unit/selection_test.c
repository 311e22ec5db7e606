#include "decoder/base/alloc.h"
#include "synth/functions/function.h"
#include "synth/sink/selection.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const struct time_range recorded = {1000, 2000};

static struct selection *select_by(struct selection_options options)
{
    struct failure failure;
    struct selection *selection = selection_new(&options, recorded, &failure);

    assert_non_null(selection);
    return selection;
}

static void times_are_seconds_or_slices(void **state)
{
    static const struct {
        const char *text;
        bool relative;
        size_t count;
        struct time_range ranges[2];
    } cases[] = {
        {"1.5,2", false, 1, {{1500000000, 2000000000}}},
        {",.000000007", false, 1, {{0, 7}}},
        {"1, 2  3,", false, 2, {{1000000000, 2000000000}, {3000000000, 0}}},
        {"0.0000001,", true, 1, {{1100, 0}}},
        {"10%", false, 1, {{1000, 1099}}},
        {"10%/2,10%/10", false, 2, {{1100, 1199}, {1900, 2000}}},
        {"2.5%-50%", false, 1, {{1025, 1499}}},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct selection *selection = select_by((struct selection_options){
            .time = cases[index].text, .relative_time = cases[index].relative});
        size_t count;
        const struct time_range *ranges = selection_ranges(selection, &count);

        assert_int_equal(count, cases[index].count);
        assert_memory_equal(ranges, cases[index].ranges, count * sizeof(*ranges));
        selection_free(selection);
    }
}

static void bad_times_are_refused(void **state)
{
    static const char *const texts[] = {
        "",     "5",      "2,1", "1,3 2,4", "1,2,3",   "0.0000000001,", "99999999999,",
        "101%", "10%/11", "0%",  "nan%",    "20%-10%", "10%/0",         "10%x",
    };
    struct failure failure;

    (void)state;
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        assert_null(
            selection_new(&(struct selection_options){.time = texts[index]}, recorded, &failure));
        assert_non_null(strstr(failure.message, "--time"));
    }
    assert_null(selection_new(&(struct selection_options){.time = "10%"}, (struct time_range){0},
                              &failure));
}

static void both_ends_of_a_range_are_kept_and_so_is_no_time(void **state)
{
    struct selection *selection = select_by((struct selection_options){.time = "10%/2"});

    (void)state;
    assert_true(selection_keeps_time(selection, 1100) && selection_keeps_time(selection, 1199));
    assert_false(selection_keeps_time(selection, 1099) || selection_keeps_time(selection, 1200));
    assert_true(selection_keeps_time(selection, 0));
    selection_free(selection);
}

static void a_context_must_pass_every_list(void **state)
{
    struct selection *selection = select_by(
        (struct selection_options){.cpus = "0,2-3", .comms = "a,ls", .pids = "7", .tids = "8,9"});
    const struct sample_context kept = {.view.comm = "ls", .pid = 7, .tid = 9, .cpu = 3};
    struct sample_context others[] = {kept, kept, kept, kept};

    (void)state;
    others[0].cpu = 1;
    others[1].view.comm = "l";
    others[2].pid = 8;
    others[3].tid = 7;
    assert_true(selection_keeps_context(selection, &kept));
    for (size_t index = 0; index < COUNT_OF(others); index++)
        assert_false(selection_keeps_context(selection, &others[index]));
    assert_true(selection_keeps_cpu(selection, -1));
    selection_free(selection);
}

static bool keeps(const struct selection *selection, uint64_t address, const char *name)
{
    struct function function = {.name = name, .signature = name};

    return selection_keeps_place(selection, &(struct selection_place){.address = address,
                                                                      .dso_short_name = "app",
                                                                      .dso_long_name = "/bin/app",
                                                                      .function = &function});
}

static void symbols_are_names_or_addresses(void **state)
{
    struct selection *selection = select_by((struct selection_options){
        .symbols = "add,f(int, int),operator<,0x4000", .address_range = 4, .dsos = "/bin/app"});

    (void)state;
    assert_true(keeps(selection, 1, "add") && keeps(selection, 1, "f(int, int)"));
    assert_true(keeps(selection, 1, "operator<") && keeps(selection, 0x4003, "other"));
    assert_false(keeps(selection, 0x4004, "other") || keeps(selection, 1, "f"));
    assert_false(selection_keeps_place(selection, &(struct selection_place){.address = 0x4000}));
    selection_free(selection);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_seconds_or_slices),
        cmocka_unit_test(bad_times_are_refused),
        cmocka_unit_test(both_ends_of_a_range_are_kept_and_so_is_no_time),
        cmocka_unit_test(a_context_must_pass_every_list),
        cmocka_unit_test(symbols_are_names_or_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
