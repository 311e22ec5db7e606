/* Decoding from a guessed state, and joining the result to the truth. */
#include "decoder/flow/state.h"
#include "tests/support/flow_bench.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_guess_becomes_the_truth_once_the_clock_settles(void **state)
{
    struct flow_bench *bench = *state;
    struct flow_state *truth;
    struct flow_state *guess;
    step_list passed = {0};
    step_list rest = {0};
    step_list guessed = {0};

    put_rounds(bench, 400);
    truth = flow_state_new();
    guess = flow_state_new();
    flow_guess(guess, &bench->job.trace, (struct trace_position){0, bench->psbs.items[5]}, false);
    bench->job.pause.offset = bench->psbs.items[5] + 120;
    assert_int_equal(decode_runs(bench, guess, 50, &passed), FLOW_PAUSED);
    assert_false(flow_join(truth, guess, guess, &(struct flow_output){0}, &bench->settings));
    assert_int_equal(decode_runs(bench, truth, 50, &passed), FLOW_PAUSED);
    assert_true(flow_join(truth, guess, guess, &(struct flow_output){0}, &bench->settings));

    bench->job.pause.offset = 0;
    decode_runs(bench, truth, 50, &rest);
    decode_runs(bench, guess, 50, &guessed);
    assert_true(rest.count > 1000);
    assert_same_steps(rest, guessed);
    free(passed.items);
    free(rest.items);
    flow_state_free(truth);
    flow_state_free(guess);
}

/* Decodes from `join` to `end` both ways. False if the guess is refused; else they must agree. */
static bool guess_of_pause_holds(struct flow_bench *bench, size_t join, size_t end, bool paused)
{
    struct flow_state *truth = flow_state_new(), *entry = NULL, *exit = NULL;
    step_list passed = {0}, expected = {0}, guessed = {0};

    bench->job.pause.offset = join;
    decode_runs(bench, truth, 50, &passed);
    flow_save(&entry, truth);
    truth->window.continuous = !paused;
    entry->window.continuous = paused;
    flow_prepare_join(entry, &bench->settings, true);
    flow_save(&exit, entry);
    bench->job.pause.offset = end;
    decode_runs(bench, exit, 50, &guessed);

    bool holds = flow_join(truth, entry, exit, &(struct flow_output){0}, &bench->settings);

    bench->job.pause.offset = 0;
    decode_runs(bench, truth, 50, &expected);
    decode_runs(bench, exit, 50, &guessed);
    if (holds)
        assert_same_steps(expected, guessed);
    else
        free(guessed.items);
    free(passed.items);
    free(expected.items);
    flow_state_free(truth);
    flow_state_free(entry);
    flow_state_free(exit);
    return holds;
}

static void a_wrong_guess_of_a_pause_matters_only_at_the_end_of_a_window(void **state)
{
    struct flow_bench *bench = *state;
    unsigned held = 0, tried = 0;

    put_rounds(bench, 80);
    bench->settings.sampling = SAMPLING_TICKS;
    bench->settings.period = 256;
    for (size_t join = 60; join < 400; join += 3)
        for (size_t length = 8; length <= 64; length *= 2, tried++)
            held += guess_of_pause_holds(bench, join, join + length, tried / 4 % 2);
    assert_in_range(held, tried / 10, tried - tried / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FLOW_TEST(a_guess_becomes_the_truth_once_the_clock_settles),
        FLOW_TEST(a_wrong_guess_of_a_pause_matters_only_at_the_end_of_a_window),
    };

    return cmocka_run_group_tests_name("flow_guess", tests, NULL, NULL);
}
