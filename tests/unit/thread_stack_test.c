/* What each kind of branch does to a thread's call stack and last branches. */
#include "synth/samples/thread_stack.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CALL_LENGTH 5

struct bench {
    struct thread_stacks stacks;
    struct thread_stack *stack;
    struct arena arena;
    uint64_t trace_number;
};

static struct bench new_bench(void)
{
    static const struct thread thread = {.pid = 1, .tid = 1};
    struct bench bench = {.stacks = {.ring_size = 3, .keep_calls = true}};

    bench.stack = thread_stack_of(&bench.stacks, &thread, 0);
    return bench;
}

static void free_bench(struct bench *bench)
{
    thread_stacks_free(&bench->stacks);
    arena_free(&bench->arena);
}

/* Returns the depth of calls after the branch. */
static uint32_t branch(struct bench *bench, uint64_t from, uint64_t to, uint16_t flags)
{
    static const struct instruction_bytes instruction = {.length = CALL_LENGTH};
    const struct step step = {.from = from,
                              .to = to,
                              .instruction = flags & BRANCH_ASYNC ? NULL : &instruction,
                              .kinds = STEP_BRANCH,
                              .flags = flags | BRANCH_TAKEN};

    thread_stack_note_branch(bench->stack, &bench->stacks, &step, bench->trace_number);
    return thread_stack_depth(bench->stack);
}

static struct sample_detail last_branches(struct bench *bench)
{
    struct sample_detail detail = {0};

    thread_stack_last_branches(
        bench->stack, &(struct thread_stack_query){.size = 9, .arena = &bench->arena}, &detail);
    return detail;
}

static void a_call_needs_a_target_other_than_the_next_instruction(void **state)
{
    struct bench bench = new_bench();

    (void)state;
    assert_int_equal(branch(&bench, 100, 0, BRANCH_CALL), 0);
    assert_int_equal(branch(&bench, 100, 105, BRANCH_CALL), 0);
    assert_int_equal(branch(&bench, 100, 105, BRANCH_CALL | BRANCH_ASYNC), 1);
    assert_int_equal(branch(&bench, 200, 100, BRANCH_RETURN), 0);
    free_bench(&bench);
}

static void a_return_ends_the_innermost_call_that_it_matches(void **state)
{
    struct bench bench = new_bench();

    (void)state;
    branch(&bench, 100, 900, BRANCH_CALL);
    branch(&bench, 100, 900, BRANCH_CALL);
    branch(&bench, 200, 900, BRANCH_CALL);
    assert_int_equal(branch(&bench, 900, 305, BRANCH_RETURN), 3);
    assert_int_equal(branch(&bench, 0, 205, BRANCH_RETURN), 3);
    assert_int_equal(branch(&bench, 900, 205, 0), 3);
    assert_int_equal(branch(&bench, 900, 105, BRANCH_RETURN), 1);
    free_bench(&bench);
}

static void calls_that_left_the_trace_end_where_it_begins_again(void **state)
{
    struct bench bench = new_bench();

    (void)state;
    branch(&bench, 100, 900, BRANCH_CALL | BRANCH_TRACE_END);
    branch(&bench, 200, 900, BRANCH_CALL);
    branch(&bench, 300, 900, BRANCH_CALL | BRANCH_TRACE_END);
    branch(&bench, 400, 900, BRANCH_CALL | BRANCH_TRACE_END);
    assert_int_equal(branch(&bench, 0, 700, BRANCH_TRACE_BEGIN), 2);
    assert_int_equal(branch(&bench, 0, 205, BRANCH_TRACE_BEGIN), 0);
    assert_int_equal(branch(&bench, 0, 700, BRANCH_TRACE_BEGIN | BRANCH_CALL | BRANCH_ASYNC), 1);
    free_bench(&bench);
}

static void another_trace_empties_both_unless_the_last_had_no_number(void **state)
{
    struct bench bench = new_bench();

    (void)state;
    branch(&bench, 100, 900, BRANCH_CALL);
    bench.trace_number = 7;
    assert_int_equal(branch(&bench, 200, 900, BRANCH_CALL), 2);
    bench.trace_number = 0;
    assert_int_equal(branch(&bench, 300, 900, BRANCH_CALL), 1);
    assert_int_equal(last_branches(&bench).last_branch_count, 1);
    free_bench(&bench);
}

static void the_last_branches_are_the_newest_with_their_flags(void **state)
{
    const struct last_branch expected[] = {
        {4, 40, LAST_BRANCH_MISPREDICTED}, {3, 0, LAST_BRANCH_ABORT}, {0, 20, LAST_BRANCH_IN_TX}};
    struct bench bench = new_bench();

    (void)state;
    branch(&bench, 1, 10, 0);
    branch(&bench, 0, 20, BRANCH_IN_TX);
    branch(&bench, 3, 0, BRANCH_TX_ABORT);
    bench.stacks.mispredict_all = true;
    branch(&bench, 4, 40, 0);

    struct sample_detail detail = last_branches(&bench);

    assert_int_equal(detail.last_branch_count, 3);
    assert_memory_equal(detail.last_branches, expected, sizeof(expected));
    free_bench(&bench);
}

#define KERNEL_START 1000
#define USER ((uint64_t)PERF_CONTEXT_USER)
#define KERNEL ((uint64_t)PERF_CONTEXT_KERNEL)

static struct thread_stack_query query_at(struct bench *bench, uint64_t ip, size_t size, bool late)
{
    return (struct thread_stack_query){ip, KERNEL_START, size, late, &bench->arena};
}

static void call_chains_are_marked_cut_and_begun_at_a_late_sample(void **state)
{
    static const struct {
        uint64_t ip;
        size_t size;
        bool late;
        size_t count;
        uint64_t entries[7];
    } cases[] = {
        {50, 9, false, 7, {USER, 50, KERNEL, 3005, 2005, USER, 105}},
        {4000, 9, false, 6, {KERNEL, 4000, 3005, 2005, USER, 105}},
        {4000, 5, false, 4, {KERNEL, 4000, 3005, 2005}},
        {4000, 3, false, 3, {KERNEL, 4000, 3005}},
        {4000, 1, false, 0, {0}},
        {2005, 9, true, 4, {KERNEL, 2005, USER, 105}},
        {4000, 9, true, 2, {USER, 105}},
        {50, 9, true, 2, {USER, 105}},
    };
    struct bench bench = new_bench();

    (void)state;
    branch(&bench, 100, 900, BRANCH_CALL);
    branch(&bench, 2000, 900, BRANCH_CALL);
    branch(&bench, 3000, 900, BRANCH_CALL);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct thread_stack_query query =
            query_at(&bench, cases[index].ip, cases[index].size, cases[index].late);
        struct sample_detail detail = {0};

        thread_stack_callchain(bench.stack, &query, &detail);
        assert_int_equal(detail.callchain_count, cases[index].count);
        assert_memory_equal(detail.callchain, cases[index].entries,
                            cases[index].count * sizeof(uint64_t));
    }
    free_bench(&bench);
}

static void a_late_sample_that_no_call_precedes_is_its_own_chain(void **state)
{
    const uint64_t expected[] = {KERNEL, 4000};
    struct bench bench = new_bench();
    struct thread_stack_query query = query_at(&bench, 4000, 9, true);
    const struct thread_stack *stacks[] = {bench.stack, NULL};

    (void)state;
    branch(&bench, 2000, 900, BRANCH_CALL);
    for (size_t index = 0; index < COUNT_OF(stacks); index++) {
        struct sample_detail detail = {0};

        thread_stack_callchain(stacks[index], &query, &detail);
        assert_int_equal(detail.callchain_count, 2);
        assert_memory_equal(detail.callchain, expected, sizeof(expected));
    }
    free_bench(&bench);
}

static void a_late_sample_gets_only_the_branches_before_it(void **state)
{
    static const struct {
        uint64_t branches[3][2]; /* from and to, the newest first */
        uint64_t ip;
        size_t first; /* 3 if there is none */
    } cases[] = {
        {{{3000, 4000}, {100, 2000}, {10, 20}}, 50, 2},
        {{{3000, 4000}, {100, 0}, {10, 2000}}, 50, 3},
        {{{3000, 4000}, {100, 2000}, {10, 20}}, 5000, 1},
        {{{3000, 4000}, {3000, 20}, {10, 20}}, 5000, 1},
        {{{0, 4000}, {3000, 20}, {10, 20}}, 5000, 0},
        {{{3000, 4000}, {1500, 2000}, {10, 20}}, 2000, 1},
        {{{3000, 4000}, {1500, 2000}, {10, 20}}, 3000, 1},
        {{{3000, 4000}, {1500, 2000}, {10, 20}}, 3001, 2},
        {{{3000, 4000}, {1500, 2000}, {10, 20}}, 4000, 2},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct bench bench = new_bench();
        struct thread_stack_query query = query_at(&bench, cases[index].ip, 2, true);
        struct sample_detail detail = {0};
        size_t first = cases[index].first;

        branch(&bench, 1, 2, 0); /* the ring wraps */
        for (size_t age = 3; age--;)
            branch(&bench, cases[index].branches[age][0], cases[index].branches[age][1], 0);
        thread_stack_last_branches(bench.stack, &query, &detail);
        assert_int_equal(detail.last_branch_count, first ? 3 - first : 2);
        for (size_t age = 0; age < detail.last_branch_count; age++)
            assert_int_equal(detail.last_branches[age].to, cases[index].branches[first + age][1]);
        free_bench(&bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_needs_a_target_other_than_the_next_instruction),
        cmocka_unit_test(a_return_ends_the_innermost_call_that_it_matches),
        cmocka_unit_test(calls_that_left_the_trace_end_where_it_begins_again),
        cmocka_unit_test(another_trace_empties_both_unless_the_last_had_no_number),
        cmocka_unit_test(the_last_branches_are_the_newest_with_their_flags),
        cmocka_unit_test(call_chains_are_marked_cut_and_begun_at_a_late_sample),
        cmocka_unit_test(a_late_sample_that_no_call_precedes_is_its_own_chain),
        cmocka_unit_test(a_late_sample_gets_only_the_branches_before_it),
    };

    return cmocka_run_group_tests_name("thread stack", tests, NULL, NULL);
}
