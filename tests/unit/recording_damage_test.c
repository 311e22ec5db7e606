/* Recordings that are cut short or damaged. */
#include "decoder/perf_data/layout.h"
#include "tests/support/memory_file.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SAMPLE_SIZE 40

static void write_samples(struct memory_file *file, const struct writer_options *options)
{
    memory_file_begin(file, options);
    memory_file_event(file, "cycles", 1, 0);
    memory_file_event(file, "dummy", 2, 0);
    for (uint64_t time = 1; time <= 3; time++)
        memory_file_sample(file, time, 0);
}

static struct file_header *header_of(struct memory_file *file)
{
    return (struct file_header *)(void *)file->data;
}

static void assert_says(const struct memory_file *file, const char *words)
{
    if (!strstr(file->failure.message, words))
        assert_string_equal(file->failure.message, words);
}

static void assert_refused(struct memory_file *file, const char *words)
{
    assert_false(memory_file_open(file));
    assert_says(file, words);
    memory_file_free(file);
}

/* With `words`, the samples are followed by a failure that says them. */
static void assert_gives(struct memory_file *file, size_t samples, const char *words)
{
    size_t count;

    assert_true(memory_file_open(file));
    assert_int_equal(memory_file_drain(file, &count), !words);
    assert_int_equal(count, samples);
    if (words)
        assert_says(file, words);
    memory_file_free(file);
}

static void a_broken_header_is_refused_with_its_cause(void **state)
{
    static const struct {
        size_t offset;
        uint64_t word;
        const char *cause;
    } cases[] = {
        {0, 0x0a0a0a0a0a0a0a0a, "test: not a perf.data file"},
        {0, 0x50455246494c4532, "big-endian"},
        {0, 0x454c494646524550, "before Linux 3.4"},
        {offsetof(struct file_header, size), 72, "its size is wrong"},
        {offsetof(struct file_header, attr_size), 0, "too small"},
        {offsetof(struct file_header, attr_size), 80, "wrong size"},
        {offsetof(struct file_header, attrs.offset), UINT64_MAX, "past the end"},
        {offsetof(struct file_header, attrs.size), 0, "no event"},
        {offsetof(struct file_header, data.offset), 1ULL << 40, "outside the file"},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct memory_file file;

        write_samples(&file, NULL);
        memory_file_finish(&file);
        memcpy(file.data + cases[index].offset, &cases[index].word, 8);
        assert_refused(&file, cases[index].cause);
    }
}

static void a_killed_writer_leaves_its_records(void **state)
{
    struct memory_file file;

    (void)state;
    write_samples(&file, NULL);
    writer_abandon(file.writer);
    file.writer = NULL;
    assert_gives(&file, 3, NULL);
}

static void a_file_without_records_keeps_its_features(void **state)
{
    struct memory_file file;

    (void)state;
    memory_file_begin(&file, NULL);
    memory_file_event(&file, "named", 1, 0);
    assert_true(memory_file_open(&file));
    assert_string_equal(recording_events(file.recording)->events.items[0]->name, "named");
    assert_gives(&file, 0, NULL);
}

static void a_cut_loses_only_the_last_record(void **state)
{
    struct memory_file file;

    (void)state;
    write_samples(&file, NULL);
    memory_file_finish(&file);
    file.size = header_of(&file)->data.offset + 3 * SAMPLE_SIZE - 1;
    assert_gives(&file, 2, NULL);
    write_samples(&file, &(struct writer_options){.pipe = true});
    memory_file_finish(&file);
    file.size--;
    assert_gives(&file, 2, NULL);
}

static void cut_trace_is_kept_as_far_as_it_goes(void **state)
{
    static const uint8_t trace[64] = {0};
    struct memory_file file;
    size_t count;

    (void)state;
    write_samples(&file, NULL);
    writer_add(file.writer,
               &(struct record){.type = RECORD_AUXTRACE, .auxtrace.data = {trace, 64}});
    memory_file_finish(&file);
    file.size = header_of(&file)->data.offset + header_of(&file)->data.size - 10;
    assert_true(memory_file_open(&file));
    assert_true(recording_was_cut_short(file.recording));
    assert_int_equal(recording_aux_buffers(file.recording, &count)->data.size, 54);
    memory_file_free(&file);
}

static void damage_comes_after_the_records_before_it(void **state)
{
    static const struct {
        size_t offset;
        uint8_t byte;
        const char *cause;
    } cases[] = {
        {0, 200, "its type"},
        {6, 0, "less than that of a header"},
        {6, 16, "too short"},
        {7, 1, "past the end of the data"},
        {8, 9, "none of the recording's events"},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct memory_file file;

        write_samples(&file, NULL);
        memory_file_finish(&file);
        file.data[header_of(&file)->data.offset + 2 * SAMPLE_SIZE + cases[index].offset] =
            cases[index].byte;
        assert_gives(&file, 2, cases[index].cause);
    }
}

static void perfs_closing_words_end_a_pipe(void **state)
{
    struct memory_file file;

    (void)state;
    write_samples(&file, &(struct writer_options){.pipe = true});
    fputs("[ perf record: Woken up 1 times to write data ]\n", file.stream);
    assert_gives(&file, 3, NULL);
}

static void trace_that_claims_more_than_the_data_is_damage(void **state)
{
    static const uint64_t sizes[] = {8, UINT64_MAX - 7};

    (void)state;
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        struct memory_file file;

        write_samples(&file, NULL);
        writer_add(file.writer, &(struct record){.type = RECORD_AUXTRACE});
        memory_file_finish(&file);
        memcpy(file.data + header_of(&file)->data.offset + 3 * SAMPLE_SIZE + RECORD_HEADER_SIZE,
               &sizes[index], 8);
        assert_gives(&file, 3, "past the end of the data");
    }
}

static void a_compressed_record_inside_another_is_damage(void **state)
{
    static const struct perf_event_header inner = {RECORD_COMPRESSED, 0, sizeof(inner)};
    struct memory_file file;

    (void)state;
    write_samples(&file, &(struct writer_options){.compression = 1});
    /* The writer compresses by `type`, whatever the bytes say. */
    writer_copy(file.writer, &(struct record){.type = PERF_RECORD_SAMPLE,
                                              .raw = {(const uint8_t *)&inner, sizeof(inner)}});
    assert_gives(&file, 3, "never compressed");
}

static void a_cut_table_of_build_ids_keeps_its_whole_entries(void **state)
{
    struct features written = {0}, read = {0};
    byte_vector section = {0};

    (void)state;
    VECTOR_PUSH(written.build_ids, (struct build_id_record){.id = {1, {1}}, .path = "/whole"});
    VECTOR_PUSH(written.build_ids, (struct build_id_record){.id = {1, {2}}, .path = "/cut"});
    assert_true(features_encode(&written, FEATURE_BUILD_ID, &section));
    assert_false(
        features_parse(&read, FEATURE_BUILD_ID, (struct bytes){section.items, section.count - 1}));
    assert_int_equal(read.build_ids.count, 1);
    assert_string_equal(read.build_ids.items[0].path, "/whole");
    features_free(&written);
    features_free(&read);
    VECTOR_FREE(section);
}

static void a_cpuid_that_lacks_a_number_names_no_model(void **state)
{
    static const char *const cpuids[] = {"GenuineIntel,6,94", "GenuineIntel,6,,3",
                                         "GenuineIntel-6-5E-3"};
    unsigned family, model, stepping;

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cpuids); index++)
        assert_false(features_cpu_model(&(struct features){.cpuid = cpuids[index]}, &family, &model,
                                        &stepping));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_broken_header_is_refused_with_its_cause),
        cmocka_unit_test(a_killed_writer_leaves_its_records),
        cmocka_unit_test(a_file_without_records_keeps_its_features),
        cmocka_unit_test(a_cut_loses_only_the_last_record),
        cmocka_unit_test(cut_trace_is_kept_as_far_as_it_goes),
        cmocka_unit_test(damage_comes_after_the_records_before_it),
        cmocka_unit_test(perfs_closing_words_end_a_pipe),
        cmocka_unit_test(trace_that_claims_more_than_the_data_is_damage),
        cmocka_unit_test(a_compressed_record_inside_another_is_damage),
        cmocka_unit_test(a_cut_table_of_build_ids_keeps_its_whole_entries),
        cmocka_unit_test(a_cpuid_that_lacks_a_number_names_no_model),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
