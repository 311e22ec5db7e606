/* The hash table, the worker pool and the heap of queues, against plain arrays. */
#include "decoder/base/table.h"
#include "decoder/base/worker_pool.h"
#include "synth/order/time_heap.h"

#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define KEYS 200

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

static void a_table_holds_what_was_put_and_not_removed(void **state)
{
    struct table table = {0};
    bool present[KEYS] = {false};
    uint64_t seed = 1;

    (void)state;
    for (unsigned round = 0; round < 3000; round++) {
        uint64_t key = next_random(&seed) % KEYS;
        size_t count = 0;

        present[key] = next_random(&seed) % 2;
        if (present[key])
            table_put(&table, key / 8, key % 8, &present[key]);
        else
            table_remove(&table, key / 8, key % 8);
        for (key = 0; key < KEYS; key++) {
            assert_ptr_equal(table_get(&table, key / 8, key % 8),
                             present[key] ? &present[key] : NULL);
            count += present[key];
        }
        assert_int_equal(table.count, count);
    }
    table_free(&table);
}

static void strings_are_told_apart_by_their_bytes_and_their_key(void **state)
{
    char texts[KEYS][24] = {"8yn0iYCKYHlIj4-BwPqk", "GReLUrM4wMqfg9yzV3KQ", ""};
    struct table table = {0};

    (void)state;
    assert_int_equal(hash_text(texts[0]), hash_text(texts[1]));
    for (size_t index = 0; index < KEYS; index++) {
        if (index > 2)
            snprintf(texts[index], sizeof(*texts), "%zu", index);
        assert_null(table_get_text(&table, 0, texts[index]));
        table_put_text(&table, 0, texts[index], &table);
        table_put_text(&table, 1, texts[index], &table);
        table_put_text(&table, 0, texts[index], texts[index]);
    }
    assert_int_equal(table.count, 2 * KEYS);
    for (size_t index = 0; index < KEYS; index++) {
        char copy[sizeof(*texts)];

        memcpy(copy, texts[index], sizeof(copy));
        assert_ptr_equal(table_get_text(&table, 0, copy), texts[index]);
        assert_ptr_equal(table_get_text(&table, 1, copy), &table);
        assert_null(table_get_text(&table, 2, copy));
    }
    table_free(&table);
}

static void a_search_from_any_earlier_answer_gives_the_same(void **state)
{
    VECTOR(struct { uint64_t start; }) sorted = {0};
    uint64_t seed = 1;

    (void)state;
    for (uint64_t start = 3; sorted.count < 60; start += next_random(&seed) % 3) {
        for (uint64_t value = 0; value <= start + 1; value++) {
            size_t expected = 0;

            VECTOR_EACH (item, sorted)
                expected += item->start <= value;
            for (size_t earlier = 0; sorted.count && earlier <= sorted.count + 1; earlier++)
                assert_int_equal(VECTOR_COUNT_ON_TO(sorted, start, value, earlier), expected);
        }
        VECTOR_RESERVE(sorted, 1);
        sorted.items[sorted.count++].start = start;
    }
    VECTOR_FREE(sorted);
}

static void the_heap_gives_the_earliest_first(void **state)
{
    struct time_heap heap = {0};
    uint64_t times[KEYS];
    uint64_t seed = 2;
    uint64_t last = 0;

    (void)state;
    for (size_t index = 0; index < KEYS; index++) {
        times[index] = next_random(&seed) % 50;
        time_heap_push(&heap, (struct queue *)&times[index], times[index]);
    }
    for (size_t index = 0; index < KEYS; index++) {
        uint64_t earliest = time_heap_earliest(&heap);

        assert_int_equal(*(uint64_t *)time_heap_pop(&heap), earliest);
        assert_true(earliest >= last);
        last = earliest;
    }
    assert_int_equal(time_heap_earliest(&heap), UINT64_MAX);
    VECTOR_FREE(heap.entries);
}

struct counted_task {
    struct task task;
    unsigned runs, cores;
};

static void count_run(struct task *task, unsigned worker)
{
    (void)worker;
    ((struct counted_task *)task)->runs++;
    ((struct counted_task *)task)->cores = available_cores();
}

static void each_task_runs_once_unless_it_is_withdrawn(void **state)
{
    (void)state;
    for (unsigned jobs = 1; jobs <= 4; jobs++) {
        struct worker_pool *pool = worker_pool_new(jobs);
        struct counted_task tasks[KEYS] = {0};

        for (size_t index = 0; index < KEYS; index++) {
            tasks[index].task.run = count_run;
            worker_pool_submit(pool, &tasks[index].task);
        }
        for (size_t index = KEYS; index-- > 0;) {
            bool withdrawn = index % 2 && worker_pool_withdraw(pool, &tasks[index].task);

            if (!withdrawn)
                worker_pool_wait(pool, &tasks[index].task);
            assert_int_equal(tasks[index].runs, !withdrawn);
            /* A worker that was moved to another core is not tied to it. */
            assert_int_equal(tasks[index].cores, withdrawn ? 0 : available_cores());
        }
        worker_pool_free(pool);
    }
}

struct turn_task {
    struct task task;
    unsigned *counter, number;
};

static void take_number(struct task *task, unsigned worker)
{
    struct turn_task *own = (struct turn_task *)task;

    (void)worker;
    own->number = *own->counter;
    sched_yield();
    *own->counter = own->number + 1;
}

static void tasks_that_share_a_turn_run_in_order(void **state)
{
    (void)state;
    struct worker_pool *pool = worker_pool_new(4);
    struct turn_task tasks[40];
    unsigned counters[2] = {0};
    bool turns[2] = {0};

    for (size_t index = 0; index < COUNT_OF(tasks); index++) {
        tasks[index] =
            (struct turn_task){.task = {.run = take_number, .turn_taken = &turns[index % 2]},
                               .counter = &counters[index % 2]};
        worker_pool_submit(pool, &tasks[index].task);
    }
    for (size_t index = 0; index < COUNT_OF(tasks); index++) {
        worker_pool_wait(pool, &tasks[index].task);
        assert_int_equal(tasks[index].number, index / 2);
    }
    worker_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_holds_what_was_put_and_not_removed),
        cmocka_unit_test(strings_are_told_apart_by_their_bytes_and_their_key),
        cmocka_unit_test(a_search_from_any_earlier_answer_gives_the_same),
        cmocka_unit_test(the_heap_gives_the_earliest_first),
        cmocka_unit_test(each_task_runs_once_unless_it_is_withdrawn),
        cmocka_unit_test(tasks_that_share_a_turn_run_in_order),
    };

    return cmocka_run_group_tests_name("containers", tests, NULL, NULL);
}
