/* Reading perf.data: the order of records, each container, and what a recording says of itself. */
#include "tests/support/memory_file.h"
#include "tests/support/sched_switch.h"
#include "tests/support/workspace.h"

#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const uint8_t trace[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};

/* Samples show as their ip, which is a letter, and rounds as '|'. */
static void assert_order(struct memory_file *file, const char *expected)
{
    char order[64] = "";
    size_t count = 0;

    for (const struct record *record; (record = memory_file_next(file));)
        if (record->type == PERF_RECORD_SAMPLE || record->type == RECORD_FINISHED_ROUND)
            order[count++] = (char)(record->event ? record->sample.ip : '|');
    assert_string_equal(order, expected);
}

/* The script holds pairs of a letter and its time, and '|' for a round. */
static void write_script(struct memory_file *file, const char *script)
{
    for (; *script; script++) {
        if (*script == '|')
            memory_file_round(file);
        else if (*script >= 'a')
            memory_file_sample(file, (uint64_t)(script[1] - '0'), (uint64_t)*script);
    }
}

static void assert_sorts(const char *script, const char *expected)
{
    static const struct writer_options containers[] = {
        {0},
        {.pipe = true},
        {.compression = 1},
        {.pipe = true, .compression = 1, .compressed2 = true}};

    for (size_t index = 0; index < COUNT_OF(containers); index++) {
        struct memory_file file;

        memory_file_begin(&file, &containers[index]);
        memory_file_event(&file, "cycles", 1, 0);
        write_script(&file, script);
        assert_true(memory_file_open(&file));
        assert_order(&file, expected);
        memory_file_free(&file);
    }
}

static void a_round_releases_the_round_before(void **state)
{
    (void)state;
    assert_sorts("a3 b1 | c2 d5 | e4 f6 |", "||bca|edf");
    assert_sorts("a2 b2 c1 d2", "cabd");
    assert_sorts("a2 b0 c1", "bca");                 /* a record with no time does not wait */
    assert_sorts("a5 | | b1 c2 | d1", "||a|bcd");    /* one that comes late waits for a round */
    assert_sorts("a5 | | b1 | c3 | d2", "||a|b|dc"); /* an empty queue forgets its newest time */
}

static void sorting_can_be_whole_or_absent(void **state)
{
    struct memory_file file;

    (void)state;
    memory_file_begin(&file, NULL);
    memory_file_event(&file, "cycles", 1, 0);
    write_script(&file, "a5 | | b1");
    assert_true(memory_file_open(&file));
    recording_ignore_rounds(file.recording);
    assert_order(&file, "||ba");
    assert_true(memory_file_open(&file));
    recording_leave_unsorted(file.recording);
    assert_order(&file, "a||b");
    memory_file_free(&file);
}

static void without_sample_id_all_a_file_is_not_sorted(void **state)
{
    struct memory_file file;

    (void)state;
    memory_file_begin(&file, NULL);
    writer_add_event(file.writer, NULL, &(struct perf_event_attr){.sample_type = TIMED_SAMPLE_TYPE},
                     NULL, 0);
    write_script(&file, "a2 b1");
    assert_true(memory_file_open(&file));
    assert_order(&file, "ab");
    memory_file_free(&file);
}

static void records_span_compressed_records(void **state)
{
    struct memory_file file;
    uint64_t expected = 1;

    (void)state;
    memory_file_begin(&file, &(struct writer_options){.compression = 3});
    memory_file_event(&file, "cycles", 1, PERF_SAMPLE_PERIOD | PERF_SAMPLE_CPU);
    for (uint64_t time = 20000; time; time--)
        memory_file_sample(&file, time, hash_pair(time, 0));
    assert_true(memory_file_open(&file));
    for (const struct record *record; (record = memory_file_next(&file));)
        if (record->event)
            assert_int_equal(record->sample.ip, hash_pair(expected++, 0));
    assert_int_equal(expected, 20001);
    memory_file_free(&file);
}

static void records_find_their_event_and_guest(void **state)
{
    (void)state;
    for (int pipe = 0; pipe < 2; pipe++) {
        struct memory_file file;
        const struct record *record;
        const struct event *late;

        memory_file_begin(&file, &(struct writer_options){.pipe = pipe});
        memory_file_event(&file, "first", 1, 0);
        memory_file_sample(&file, 1, 0);
        late = memory_file_event(&file, "late", 2, PERF_SAMPLE_CPU);
        writer_add_id_index(file.writer, &(struct event_id){.id = 2, .machine_pid = 50, .vcpu = 3},
                            1);
        writer_add(file.writer, &(struct record){.type = PERF_RECORD_SWITCH,
                                                 .event = late,
                                                 .sample = {.time = 2, .cpu = 6}});
        assert_true(memory_file_open(&file));
        recording_add_event(file.recording, "branches", &(struct perf_event_attr){0});
        while ((record = memory_file_next(&file))->type != PERF_RECORD_SWITCH)
            continue;
        assert_string_equal(record->event->name, "late");
        assert_true(record->sample.cpu == 6 && record->sample.machine_pid == 50 &&
                    record->sample.vcpu == 3);
        memory_file_free(&file);
    }
}

static void a_group_gives_a_sample_for_each_counter_that_moved(void **state)
{
    static const uint64_t reads[][5] = {{2, 10, 1, 4, 2}, {2, 25, 1, 4, 2}};
    static const struct counted {
        uint64_t index, period;
    } expected[] = {{0, 10}, {1, 4}, {0, 15}};
    const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_READ,
                                         .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID};
    struct memory_file file;

    (void)state;
    memory_file_begin(&file, NULL);
    for (uint64_t id = 1; id <= 2; id++)
        writer_add_event(file.writer, NULL, &attr, &id, 1);
    for (size_t index = 0; index < COUNT_OF(reads); index++)
        writer_add(file.writer, &(struct record){.type = PERF_RECORD_SAMPLE,
                                                 .sample.read = {(const uint8_t *)reads[index],
                                                                 sizeof(reads[0])}});
    assert_true(memory_file_open(&file));
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        const struct record *record = memory_file_next(&file);

        assert_int_equal(record->event->index, expected[index].index);
        assert_int_equal(record->sample.period, expected[index].period);
    }
    assert_null(memory_file_next(&file));
    memory_file_free(&file);
}

static void add_trace(struct memory_file *file, int32_t cpu)
{
    writer_add(file->writer,
               &(struct record){.type = RECORD_AUXTRACE,
                                .auxtrace = {.data = {trace, sizeof(trace)}, .cpu = cpu}});
}

static void trace_is_listed_with_and_without_an_index(void **state)
{
    (void)state;
    for (int indexed = 0; indexed < 2; indexed++) {
        const struct auxtrace_record *buffers;
        struct memory_file file;
        size_t count;

        memory_file_begin(
            &file, &(struct writer_options){.no_aux_index = !indexed, .unpadded_trace = !indexed});
        memory_file_event(&file, "intel_pt//", 1, 0);
        add_trace(&file, 4);
        memory_file_sample(&file, 1, 'a');
        add_trace(&file, 5);
        assert_true(memory_file_open(&file));
        buffers = recording_aux_buffers(file.recording, &count);
        assert_true(count == 2 && buffers[1].cpu == 5);
        assert_int_equal(buffers[1].data.size, indexed ? 16 : sizeof(trace));
        assert_ptr_equal(buffers[1].data.data, file.data + buffers[1].file_offset + 48);
        assert_memory_equal(buffers[1].data.data, trace, sizeof(trace));
        assert_order(&file, "a");
        memory_file_free(&file);
    }
}

static struct recording *open_pipe(const struct memory_file *file, size_t size, int *writing_end)
{
    struct failure failure;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], file->data, size), size);
    if (writing_end)
        *writing_end = ends[1];
    else
        close(ends[1]);
    return recording_open_descriptor(ends[0], "pipe", &failure);
}

static void a_pipe_says_when_it_would_block(void **state)
{
    const size_t withheld = 5;
    const struct record *record;
    struct memory_file file;
    struct bytes data;
    int writing_end;

    (void)state;
    memory_file_begin(&file, &(struct writer_options){.pipe = true});
    memory_file_event(&file, "intel_pt//", 1, 0);
    memory_file_round(&file);
    add_trace(&file, 0);
    memory_file_finish(&file);
    file.recording = open_pipe(&file, file.size - withheld, &writing_end);
    assert_false(recording_can_rewind(file.recording));
    assert_string_equal(recording_events(file.recording)->events.items[0]->name, "intel_pt//");
    while (memory_file_next(&file)->type != RECORD_FINISHED_ROUND)
        continue;
    assert_int_equal(recording_next(file.recording, &record, &file.failure), READ_WOULD_BLOCK);
    assert_int_equal(write(writing_end, file.data + file.size - withheld, withheld), withheld);
    close(writing_end);
    data = memory_file_next(&file)->auxtrace.data;
    assert_null(memory_file_next(&file));
    assert_memory_equal(data.data, trace, sizeof(trace));
    assert_int_equal(recording_events(file.recording)->events.count, 1);
    recording_discard(file.recording, data);
    memory_file_free(&file);
}

static void a_file_may_come_through_a_pipe(void **state)
{
    struct memory_file file;

    (void)state;
    memory_file_begin(&file, NULL);
    memory_file_event(&file, "cycles", 1, 0);
    write_script(&file, "a2 b1");
    memory_file_finish(&file);
    file.recording = open_pipe(&file, file.size, NULL);
    assert_true(recording_can_rewind(file.recording));
    assert_order(&file, "ba");
    memory_file_free(&file);
}

static void a_directory_merges_its_threads_files(void **state)
{
    static const uint64_t version = 1;
    struct features features = {.sections[FEATURE_DIRECTORY] = {(const uint8_t *)&version, 8}};
    char *folder = workspace_new();
    struct memory_file file;
    const struct recording_layout *layout;

    (void)state;
    memory_file_begin(&file, &(struct writer_options){.features = &features});
    memory_file_event(&file, "cycles", 1, 0);
    write_script(&file, "a1 b2");
    assert_true(memory_file_open(&file));
    layout = recording_layout(file.recording);
    workspace_write(folder, "data", file.data, file.size);
    workspace_write(folder, "data.0", file.data + layout->data_offset, layout->data_size);
    workspace_write(folder, "kcore_dir/kallsyms", "\n", 1);
    recording_close(file.recording);
    file.recording = recording_open(folder, false, &file.failure);
    assert_non_null(recording_kcore_directory(file.recording));
    assert_null(recording_guest_kcore_directory(file.recording, 7));
    assert_order(&file, "aabb");
    memory_file_free(&file);
    workspace_remove(folder);
}

static void features_survive_a_file_and_a_pipe(void **state)
{
    struct features written = {.cpuid = "GenuineIntel,6,151,2",
                               .cpus_available = 4,
                               .emulated = true,
                               .clock = {true, 1, 5, 6}};
    struct text storage = {0};

    (void)state;
    VECTOR_PUSH(written.build_ids,
                (struct build_id_record){-1, PERF_RECORD_MISC_USER, {3, {1, 2, 3}}, "/a"});
    written.sections[FEATURE_TRACING_DATA] = sched_switch_description(&storage);
    for (int pipe = 0; pipe < 2; pipe++) {
        const struct perf_event_attr tracepoint = {.type = PERF_TYPE_TRACEPOINT,
                                                   .config = SCHED_SWITCH_ID,
                                                   .sample_type = PERF_SAMPLE_RAW};
        const struct features *read;
        const struct record *record;
        struct memory_file file;
        struct arena arena = {0};
        unsigned family, model, stepping;
        int32_t next;

        memory_file_begin(&file, &(struct writer_options){.pipe = pipe, .features = &written});
        writer_add_event(file.writer, "sched:sched_switch", &tracepoint, NULL, 0);
        writer_add(file.writer, &(struct record){.type = PERF_RECORD_SAMPLE,
                                                 .sample.raw = sched_switch_payload(&arena, 8, 9)});
        assert_true(memory_file_open(&file));
        read = recording_features(file.recording);
        assert_true(read->emulated && read->cpus_available == 4 &&
                    read->clock.clock_nanoseconds == 6);
        assert_true(features_cpu_model(read, &family, &model, &stepping) && model == 151);
        assert_true(read->build_ids.count == 1 && read->build_ids.items[0].id.size == 3);
        assert_null(read->hostname);
        while (!(record = memory_file_next(&file))->event)
            continue;
        assert_true(record_next_tid(record, &next) && next == 9);
        assert_non_null(strstr(record->event->trace_format, "next_pid"));
        arena_free(&arena);
        memory_file_free(&file);
    }
    features_free(&written);
    text_free(&storage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_round_releases_the_round_before),
        cmocka_unit_test(sorting_can_be_whole_or_absent),
        cmocka_unit_test(without_sample_id_all_a_file_is_not_sorted),
        cmocka_unit_test(records_span_compressed_records),
        cmocka_unit_test(records_find_their_event_and_guest),
        cmocka_unit_test(a_group_gives_a_sample_for_each_counter_that_moved),
        cmocka_unit_test(trace_is_listed_with_and_without_an_index),
        cmocka_unit_test(a_pipe_says_when_it_would_block),
        cmocka_unit_test(a_file_may_come_through_a_pipe),
        cmocka_unit_test(a_directory_merges_its_threads_files),
        cmocka_unit_test(features_survive_a_file_and_a_pipe),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
