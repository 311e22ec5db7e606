/* Sessions on recordings that no scenario can describe. */
#include "decoder/process/machine.h"
#include "synth/order/session.h"
#include "tests/support/memory_file.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    PT_TYPE = 8,
    GUEST_PID = 300,
};

static bool take_steps(void *self, struct batch *batch)
{
    (void)self, (void)batch;
    return true;
}

struct outcome {
    bool ran, knows_guest;
};

static struct outcome run(struct memory_file *file, struct session_options options)
{
    const struct dso_options images = {0};

    assert_true(memory_file_open(file));

    struct machine *machine = machine_new(&images, file->recording);
    struct session *session = session_new(file->recording, machine, &options);
    bool ran = session_run(session, &(struct sink){.consume = take_steps, .input = SINK_STEPS},
                           &file->failure);
    struct outcome outcome = {ran, machine_find_guest(machine, GUEST_PID) != NULL};

    session_free(session);
    machine_free(machine);
    return outcome;
}

/* The only event, which takes AUX samples of its own trace. An id of 0 gives it none. */
static void begin_traced(struct memory_file *file, const struct writer_options *options,
                         uint64_t id)
{
    const struct perf_event_attr attr = {.size = sizeof(attr),
                                         .type = PT_TYPE,
                                         .sample_type = TIMED_SAMPLE_TYPE | PERF_SAMPLE_AUX,
                                         .aux_sample_size = 8};

    memory_file_begin(file, options);
    writer_add_event(file->writer, "intel_pt//", &attr, &id, id != 0);
    writer_add(file->writer,
               &(struct record){.type = RECORD_AUXTRACE_INFO,
                                .auxtrace_info = {.type = AUXTRACE_INTEL_PT, .pmu_type = PT_TYPE}});
}

static void an_aux_sample_must_belong_to_an_event(void **state)
{
    static const uint8_t padding[8];
    struct memory_file file;

    (void)state;
    begin_traced(&file, NULL, 0);
    writer_add(file.writer, &(struct record){.type = PERF_RECORD_SAMPLE,
                                             .sample = {.aux = {padding, sizeof(padding)}}});
    assert_false(run(&file, (struct session_options){0}).ran);
    assert_string_equal(file.failure.message, "test: an AUX sample belongs to no event");
    memory_file_free(&file);
}

static void an_index_of_ids_can_name_a_guest_after_the_trace_is_announced(void **state)
{
    (void)state;
    for (int32_t pid = 0; pid <= GUEST_PID; pid += GUEST_PID) {
        struct memory_file file;

        begin_traced(&file, &(struct writer_options){.pipe = true}, 1);
        memory_file_round(&file);
        writer_add_id_index(file.writer, &(struct event_id){.id = 1, .machine_pid = pid}, 1);

        struct outcome outcome = run(&file, (struct session_options){0});

        assert_true(outcome.ran);
        assert_int_equal(outcome.knows_guest, pid != 0);
        memory_file_free(&file);
    }
}

struct collector {
    size_t count;
    struct sample last;
};

static bool collect(void *self, struct batch *batch)
{
    struct collector *collector = self;

    collector->count += batch->count;
    collector->last = batch->samples[batch->count - 1];
    return true;
}

static void of_an_unknown_guest_errors_are_kept_and_samples_dropped(void **state)
{
    struct memory_file file;
    struct collector collector = {0};
    const struct sink sink = {.self = &collector, .consume = collect};
    const struct dso_options images = {0};

    (void)state;
    memory_file_begin(&file, NULL);
    memory_file_event(&file, "cycles", 1, 0);
    writer_add(file.writer, &(struct record){.type = PERF_RECORD_SAMPLE,
                                             .misc = PERF_RECORD_MISC_GUEST_KERNEL,
                                             .sample = {.pid = GUEST_PID, .tid = GUEST_PID}});
    writer_add(file.writer, &(struct record){.type = RECORD_AUXTRACE_ERROR,
                                             .auxtrace_error = {.code = ERROR_OVERFLOW,
                                                                .pid = 7,
                                                                .tid = 7,
                                                                .machine_pid = GUEST_PID,
                                                                .message = ""}});
    assert_true(memory_file_open(&file));

    struct machine *machine = machine_new(&images, file.recording);
    struct session *session = session_new(file.recording, machine, &(struct session_options){0});

    assert_true(session_run(session, &sink, &file.failure));
    assert_int_equal(collector.count, 1);
    assert_int_equal(collector.last.kind, SAMPLE_TRACE_ERROR);
    assert_int_equal(collector.last.context->machine_pid, GUEST_PID);
    assert_int_equal(collector.last.context->tid, 7);
    session_free(session);
    machine_free(machine);
    memory_file_free(&file);
}

struct progress {
    uint64_t done;
    unsigned reports;
};

static void note_progress(void *self, uint64_t done, uint64_t total)
{
    struct progress *progress = self;

    assert_in_range(done, progress->done + 1, total);
    progress->done = done;
    progress->reports++;
}

static void without_trace_progress_goes_by_the_records(void **state)
{
    struct memory_file file;
    struct progress progress = {0};

    (void)state;
    memory_file_begin(&file, NULL);
    memory_file_event(&file, "cycles", 1, 0);
    for (uint64_t time = 1; time <= 10000; time++) {
        memory_file_sample(&file, time, 0);
        memory_file_round(&file);
    }
    assert_true(
        run(&file, (struct session_options){.progress = note_progress, .progress_self = &progress})
            .ran);
    assert_in_range(progress.reports, 2, 100);
    assert_true(progress.done > file.size / 2);
    memory_file_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_aux_sample_must_belong_to_an_event),
        cmocka_unit_test(an_index_of_ids_can_name_a_guest_after_the_trace_is_announced),
        cmocka_unit_test(of_an_unknown_guest_errors_are_kept_and_samples_dropped),
        cmocka_unit_test(without_trace_progress_goes_by_the_records),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
