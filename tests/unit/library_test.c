/* The contract of pttool.h for calls that come in the wrong order, and for what outlives a read. */
#include "synth/pttool.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define PACK "tests/record/stored/whole.ptpack"

struct last_call {
    const struct pttool_context *context;
    uint64_t target;
};

static bool note_call(void *user, const struct pttool_batch *batch)
{
    for (size_t index = 0; index < batch->count; index++)
        if (batch->steps[index].flags == (PTTOOL_BRANCH | PTTOOL_CALL))
            *(struct last_call *)user = (struct last_call){batch->context, batch->steps[index].to};
    return true;
}

static bool count_sample(void *user, const struct pttool_sample *sample)
{
    (void)sample;
    ++*(size_t *)user;
    return true;
}

static void assert_failed(const struct pttool *pt, bool result, const char *reason)
{
    assert_false(result);
    assert_non_null(strstr(pttool_error(pt), reason));
}

static size_t count_samples_and_close(struct pttool *pt)
{
    size_t count = 0;

    assert_true(pttool_open(pt, PACK));
    assert_true(pttool_read_samples(pt, count_sample, &count));
    pttool_close(pt);
    return count;
}

static void a_bad_option_is_named_and_changes_nothing(void **state)
{
    struct pttool *pt = pttool_new();

    (void)state;
    assert_string_equal(pttool_version(), PTTOOL_VERSION);
    assert_string_equal(pttool_error(pt), "");
    assert_failed(pt, pttool_set(pt, "symsf", "."), "did you mean 'symfs'");
    assert_failed(pt, pttool_set(pt, "symfs", NULL), "--symfs needs a value");
    assert_failed(pt, pttool_set(pt, "errata", "yes"), "--errata takes no value");
    assert_failed(pt, pttool_set(pt, "jobs", "0"), "--jobs: 0 is not between");
    assert_failed(pt, pttool_set(pt, "no-elf", NULL), "unknown option 'no-elf'");
    assert_failed(pt, pttool_set(pt, "cpu-model", "6"), "FAMILY/MODEL");
    assert_failed(pt, pttool_set(pt, "itrace", "i1i?"), "--itrace: ");
    assert_int_equal(count_samples_and_close(pt), count_samples_and_close(pttool_new()));
}

static void values_are_copied_and_can_be_undone(void **state)
{
    struct pttool *kept = pttool_new(), *undone = pttool_new();
    char name[] = "nobody";

    (void)state;
    assert_true(pttool_set(kept, "comms", name) && pttool_set(undone, "comms", name));
    assert_true(pttool_set(undone, "no-comms", NULL));
    assert_int_equal(count_samples_and_close(kept), 0);
    assert_true(count_samples_and_close(undone) > 0);

    struct pttool *pt = pttool_new();
    char path[] = "absent";

    assert_true(pttool_set(pt, "vmlinux", path));
    path[0] = '\0';
    assert_failed(pt, pttool_open(pt, PACK), "absent: ");
    pttool_close(pt);
}

static void calls_out_of_order_fail(void **state)
{
    struct pttool *pt = pttool_new(), *failed = pttool_new();
    struct last_call call;
    size_t count = 0;

    (void)state;
    assert_failed(pt, pttool_read_steps(pt, note_call, &call), "no input is open");
    assert_true(pttool_open(pt, PACK));
    assert_failed(pt, pttool_set(pt, "itrace", "c"), "before the input is opened");
    assert_failed(pt, pttool_open(pt, PACK), "opened only once");
    assert_true(pttool_read_steps(pt, note_call, &call));
    assert_failed(pt, pttool_read_samples(pt, count_sample, &count), "read only once");

    assert_failed(failed, pttool_open(failed, "absent"), "absent: ");
    assert_failed(failed, pttool_read_samples(failed, count_sample, &count), "no input is open");
    assert_int_equal(count, 0);
    pttool_close(failed);
    pttool_close(pt);
    pttool_close(NULL);
}

static void a_context_serves_after_the_read(void **state)
{
    struct pttool *pt = pttool_new();
    struct last_call call = {0};

    (void)state;
    assert_true(pttool_open(pt, PACK) && pttool_read_steps(pt, note_call, &call));

    struct pttool_location first = *pttool_look_up(pt, call.context, call.target);
    const struct pttool_location *nowhere = pttool_look_up(pt, call.context, 0);

    assert_string_equal(first.symbol, "step");
    assert_int_equal(first.symbol_id, 1);
    assert_true(!nowhere->symbol && !nowhere->file && !nowhere->symbol_id);
    assert_int_equal(pttool_look_up(pt, call.context, call.target)->symbol_id, 1);
    pttool_close(pt);
}

static void note_progress(void *user, uint64_t done, uint64_t total)
{
    assert_true(done > 0 && done <= total);
    ++*(size_t *)user;
}

static void opening_a_pack_tells_of_its_progress(void **state)
{
    struct pttool *pt = pttool_new();
    size_t calls = 0;

    (void)state;
    pttool_on_progress(pt, note_progress, &calls);
    assert_true(pttool_open(pt, PACK));
    assert_true(calls > 0);
    pttool_close(pt);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_option_is_named_and_changes_nothing),
        cmocka_unit_test(values_are_copied_and_can_be_undone),
        cmocka_unit_test(calls_out_of_order_fail),
        cmocka_unit_test(a_context_serves_after_the_read),
        cmocka_unit_test(opening_a_pack_tells_of_its_progress),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
