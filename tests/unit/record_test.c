/* The layout of each record. */
#include "decoder/perf_data/layout.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BYTES(array) ((struct bytes){(const uint8_t *)(array), sizeof(array)})
#define HEADER(type, misc, words) ((type) | (uint64_t)(misc) << 32 | (uint64_t)(words) << 51)
#define PAIR(low, high) ((low) | (uint64_t)(high) << 32)

static const struct event timed = {
    .attr = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
             .sample_id_all = 1}};

static void assert_encodes_to(const struct record *record, struct bytes expected)
{
    byte_vector bytes = {0};

    record_encode(&bytes, record);
    assert_int_equal(bytes.count, expected.size);
    assert_memory_equal(bytes.items, expected.data, expected.size);
    VECTOR_FREE(bytes);
}

/* The words are in the order of perf_event_open(2). */
static void sample_with_every_field(void **state)
{
    static const uint64_t words[] = {
        HEADER(PERF_RECORD_SAMPLE, 2, 41),
        7,
        0x401000,
        PAIR(10, 11),
        500,
        0xadd,
        7,
        8,
        PAIR(3, 0),
        99,
        /* read */ 1,
        1000,
        55,
        7,
        /* callchain */ 2,
        0xa,
        0xb,
        /* raw */ PAIR(4, 0x77),
        /* branches */ 1,
        9,
        0xf,
        0x70,
        2,
        /* user */ 2,
        0xaa,
        /* stack */ 16,
        1,
        2,
        8,
        /* weight */ PAIR(30, 4 | 5 << 16),
        0xda,
        0x7a,
        /* interrupt */ 1,
        0xb1,
        0xb2,
        0x9a,
        0xc9,
        4096,
        8192,
        /* aux */ 8,
        0x8202,
    };
    const struct event event = {
        .attr = {.sample_type = ((1 << 25) - 1) & ~PERF_SAMPLE_WEIGHT,
                 .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
                 .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
                 .sample_regs_user = 0x100,
                 .sample_regs_intr = 0x5}};
    struct counter_value counter;
    struct record record;
    const struct sample_fields *sample = &record.sample;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), &event));
    assert_true(sample->id == 7 && sample->ip == 0x401000 && sample->pid == 10 &&
                sample->tid == 11);
    assert_true(sample->time == 500 && sample->addr == 0xadd && sample->stream_id == 8);
    assert_true(sample->cpu == 3 && sample->period == 99 && record.cpumode == 2);
    assert_true(sample_counter(&record, 0, &counter) && counter.id == 7 && counter.value == 55);
    assert_false(sample_counter(&record, 1, &counter));
    assert_true(word_count(sample->callchain) == 2 && word_at(sample->callchain, 1) == 0xb);
    assert_true(sample->raw.size == 4 && load_u32(sample->raw.data) == 0x77);
    assert_true(sample->branch_hardware_index == 9 && word_at(sample->branches, 1) == 0x70);
    assert_true(word_at(sample->user_registers.values, 0) == 0xaa && sample->user_stack.size == 8);
    assert_true(sample->weight == 30 && sample->instruction_latency == 4);
    assert_true(sample->data_source == 0xda && sample->transaction == 0x7a);
    assert_int_equal(word_at(sample->interrupt_registers.values, 1), 0xb2);
    assert_true(sample->physical_address == 0x9a && sample->cgroup == 0xc9);
    assert_true(sample->data_page_size == 4096 && sample->code_page_size == 8192);
    assert_int_equal(word_at(sample->aux, 0), 0x8202);
    for (size_t size = RECORD_HEADER_SIZE; size < sizeof(words); size++)
        assert_non_null(record_parse(&record, (struct bytes){BYTES(words).data, size}, &event));
}

static void count_that_overflows_is_refused(void **state)
{
    static const uint64_t words[] = {HEADER(PERF_RECORD_SAMPLE, 0, 3), (1ULL << 61) + 1, 0};
    const struct event event = {.attr.sample_type = PERF_SAMPLE_CALLCHAIN};
    struct record record;

    (void)state;
    assert_non_null(record_parse(&record, BYTES(words), &event));
}

static void side_band_ends_in_sample_fields(void **state)
{
    static const uint64_t words[] = {
        HEADER(PERF_RECORD_COMM, 0, 6), PAIR(1, 2), 's' << 8 | 'l', PAIR(1, 2), 77, PAIR(5, 0)};
    struct arena arena = {0};
    struct record record, *copy;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), &timed));
    assert_encodes_to(&record, BYTES(words));
    copy = record_copy(&record, &arena);
    assert_string_equal(copy->comm.name, "ls");
    assert_ptr_not_equal(copy->comm.name, record.comm.name);
    assert_true(copy->sample.time == 77 && copy->sample.cpu == 5 && copy->sample.id == UINT64_MAX);
    arena_free(&arena);
}

static void unterminated_string_is_refused(void **state)
{
    static const uint64_t words[] = {HEADER(PERF_RECORD_COMM, 0, 3), 0, UINT64_MAX};
    struct record record;

    (void)state;
    assert_non_null(record_parse(&record, BYTES(words), &(struct event){0}));
}

static void stale_bytes_after_a_ksymbol_are_skipped(void **state)
{
    static const uint64_t words[] = {HEADER(PERF_RECORD_KSYMBOL, 0, 10),
                                     0xffff,
                                     16,
                                     'f',
                                     PAIR(1, 2),
                                     77,
                                     5,
                                     0xbad,
                                     0xbad,
                                     0xbad};
    struct record record;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), &timed));
    assert_int_equal(record.sample.time, 77);
}

static void trace_info_of_each_age(void **state)
{
    static const uint64_t words[] = {HEADER(RECORD_AUXTRACE_INFO, 0, 21),
                                     1,
                                     8,
                                     1,
                                     2,
                                     3,
                                     1,
                                     0x400,
                                     0x800,
                                     2,
                                     0,
                                     1,
                                     0x200,
                                     0x3c000,
                                     88,
                                     2,
                                     2,
                                     21,
                                     /* filter */ 1,
                                     'f',
                                     /* event trace */ 1};
    struct record record;
    const struct auxtrace_info_record *info = &record.auxtrace_info;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), NULL));
    assert_true(info->pmu_type == 8 && info->per_cpu_buffers && info->tsc_ctc_numerator == 88);
    assert_true(info->max_non_turbo_ratio == 21 && info->has_event_trace);
    assert_string_equal(info->filter, "f");
    assert_encodes_to(&record, BYTES(words));
    assert_null(record_parse(&record, (struct bytes){BYTES(words).data, 12 * 8}, NULL));
    assert_true(info->per_cpu_buffers && !info->mtc_bit && !info->filter && !info->has_event_trace);
    assert_non_null(record_parse(&record, (struct bytes){BYTES(words).data, 11 * 8}, NULL));
}

static void trace_error_of_a_guest(void **state)
{
    struct record record = {
        .type = RECORD_AUXTRACE_ERROR,
        .auxtrace_error = {
            .code = 7, .machine_pid = 9, .vcpu = 1, .time = 5, .message = "Overflow"}};
    byte_vector bytes = {0};

    (void)state;
    record_encode(&bytes, &record);
    assert_int_equal(bytes.count, 120);
    assert_null(record_parse(&record, (struct bytes){bytes.items, bytes.count}, NULL));
    assert_string_equal(record.auxtrace_error.message, "Overflow");
    assert_true(record.auxtrace_error.machine_pid == 9 && record.auxtrace_error.time == 5);
    VECTOR_FREE(bytes);
}

static void stack_that_uses_more_than_its_size_is_refused(void **state)
{
    uint64_t words[] = {HEADER(PERF_RECORD_SAMPLE, 0, 4), 8, 0xaa, 8};
    const struct event event = {.attr.sample_type = PERF_SAMPLE_STACK_USER};
    struct record record;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), &event));
    words[3]++;
    assert_non_null(record_parse(&record, BYTES(words), &event));
}

static void counters_of_branches_follow_all_the_branches(void **state)
{
    static const uint64_t words[] = {
        HEADER(PERF_RECORD_SAMPLE, 0, 11), 2, 1, 2, 0, 3, 4, 0, 5, 6, 30};
    const struct event event = {
        .attr = {.sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT,
                 .branch_sample_type = BRANCH_SAMPLE_COUNTERS}};
    struct record record;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), &event));
    assert_int_equal(word_at(record.sample.branch_counters, 1), 6);
    assert_int_equal(record.sample.weight, 30);
}

static void counter_outside_a_group_has_its_times_before_its_id(void **state)
{
    static const uint64_t words[] = {HEADER(PERF_RECORD_SAMPLE, 0, 4), 55, 1000, 7};
    const struct event event = {
        .attr = {.sample_type = PERF_SAMPLE_READ,
                 .read_format = PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED}};
    struct counter_value counter;
    struct record record;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), &event));
    assert_true(sample_counter(&record, 0, &counter) && counter.id == 7 && counter.value == 55);
    assert_false(sample_counter(&record, 1, &counter));
}

static void id_is_found_without_an_identifier(void **state)
{
    static const uint64_t sample[] = {HEADER(PERF_RECORD_SAMPLE, 0, 5), 0x401000, 500, 7, 3};
    static const uint64_t comm[] = {HEADER(PERF_RECORD_COMM, 0, 6), PAIR(1, 2), 'a', 500, 7, 3};
    const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME |
                                                        PERF_SAMPLE_ID | PERF_SAMPLE_CPU,
                                         .sample_id_all = 1};
    struct perf_event_attr other = attr;

    (void)state;
    assert_int_equal(record_event_id(BYTES(sample), &attr), 7);
    assert_int_equal(record_event_id(BYTES(comm), &attr), 7);
    other.sample_type |= PERF_SAMPLE_PERIOD;
    assert_true(ids_line_up(&attr, &other));
    other.sample_type |= PERF_SAMPLE_ADDR;
    assert_false(ids_line_up(&attr, &other));
}

static void size_of_a_build_id_may_be_unsaid_or_too_large(void **state)
{
    enum {
        HAS_SIZE = 1 << 15,
        PATH_AT = 36,
        SIZE_AT = 32
    };
    uint8_t bytes[40] = {[PATH_AT] = 'a'};
    static const struct {
        uint16_t misc;
        uint8_t stated, size;
    } cases[] = {{HAS_SIZE, 16, 16}, {HAS_SIZE, 255, 20}, {0, 0, 20}};

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct record record;

        memcpy(bytes, &(uint64_t){HEADER(RECORD_BUILD_ID, cases[index].misc, 5)}, 8);
        bytes[SIZE_AT] = cases[index].stated;
        assert_null(record_parse(&record, BYTES(bytes), NULL));
        assert_int_equal(record.build_id.id.size, cases[index].size);
        assert_string_equal(record.build_id.path, "a");
    }
}

static void time_conversion_of_each_age(void **state)
{
    static const uint64_t words[] = {
        HEADER(RECORD_TIME_CONV, 0, 7), 31, 900, 5, 77, 0xffff, 1 << 8};
    struct record record;
    const struct time_conv_record *conversion = &record.time_conv;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), NULL));
    assert_true(conversion->extended && conversion->cycles == 77 && conversion->mask == 0xffff);
    assert_true(!conversion->has_time_zero && conversion->has_short_time);
    assert_encodes_to(&record, BYTES(words));
    assert_null(record_parse(&record, (struct bytes){BYTES(words).data, 4 * 8}, NULL));
    assert_true(!conversion->extended && conversion->multiplier == 900 && conversion->zero == 5);
}

static void lost_samples_and_throttling(void **state)
{
    static const uint64_t lost[] = {HEADER(PERF_RECORD_LOST_SAMPLES, 0, 5), 9, PAIR(1, 2), 77, 5};
    static const uint64_t throttle[] = {
        HEADER(PERF_RECORD_THROTTLE, 0, 7), 76, 7, 8, PAIR(1, 2), 77, 5};
    struct record record;

    (void)state;
    assert_null(record_parse(&record, BYTES(lost), &timed));
    assert_true(record.lost.count == 9 && record.sample.time == 77);
    assert_null(record_parse(&record, BYTES(throttle), &timed));
    assert_true(record.throttle.time == 76 && record.throttle.stream_id == 8);
    assert_encodes_to(&record, BYTES(throttle));
}

static void namespaces_are_about_their_own_thread(void **state)
{
    static const uint64_t words[] = {
        HEADER(PERF_RECORD_NAMESPACES, 0, 6), PAIR(3, 4), 0, PAIR(1, 2), 77, 5};
    struct record record;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), &timed));
    assert_true(record_subject(&record).pid == 3 && record_subject(&record).tid == 4);
}

static void copy_claims_none_of_the_tracing_data(void **state)
{
    static const uint64_t words[] = {HEADER(RECORD_TRACING_DATA, 0, 2), 4096};
    struct arena arena = {0};
    struct record record;

    (void)state;
    assert_null(record_parse(&record, BYTES(words), NULL));
    assert_int_equal(record.tracing_data.size, 4096);
    assert_int_equal(record_copy(&record, &arena)->tracing_data.size, 0);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sample_with_every_field),
        cmocka_unit_test(count_that_overflows_is_refused),
        cmocka_unit_test(side_band_ends_in_sample_fields),
        cmocka_unit_test(unterminated_string_is_refused),
        cmocka_unit_test(stale_bytes_after_a_ksymbol_are_skipped),
        cmocka_unit_test(trace_info_of_each_age),
        cmocka_unit_test(trace_error_of_a_guest),
        cmocka_unit_test(stack_that_uses_more_than_its_size_is_refused),
        cmocka_unit_test(counters_of_branches_follow_all_the_branches),
        cmocka_unit_test(counter_outside_a_group_has_its_times_before_its_id),
        cmocka_unit_test(id_is_found_without_an_identifier),
        cmocka_unit_test(size_of_a_build_id_may_be_unsaid_or_too_large),
        cmocka_unit_test(time_conversion_of_each_age),
        cmocka_unit_test(lost_samples_and_throttling),
        cmocka_unit_test(namespaces_are_about_their_own_thread),
        cmocka_unit_test(copy_claims_none_of_the_tracing_data),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
