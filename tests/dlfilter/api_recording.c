/*
 * Writes to stdout the one sample that perf's dlfilter-test-api-v0.so insists on: a branch from
 * `foo` to `bar` in the program of tests/cli/pages/test-api.scenario.
 */
#include "decoder/perf_data/writer.h"

#include <sys/mman.h>

enum {
    PID = 12345,
    TID = 12346,
    CODE_START = 0x401000,
};

int main(void)
{
    struct writer *writer = writer_new(stdout, "stdout", &(struct writer_options){.pipe = true});
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_PERIOD,
    };
    struct mmap_record code = {
        .pid = PID,
        .tid = TID,
        .start = CODE_START,
        .size = 0x1000,
        .file_offset = 0x1000,
        .protection = PROT_EXEC,
        .path = "/bin/app",
    };
    struct sample_fields sample = {
        .pid = PID,
        .tid = TID,
        .cpu = 31,
        .time = 1234567890,
        .id = 99,
        .stream_id = 101,
        .ip = CODE_START + 1,
        .addr = CODE_START,
        .period = 543212345,
    };
    struct failure failure;

    writer_add_event(writer, "branches:u", &attr, &sample.id, 1);
    writer_add(writer, &(struct record){
                           .type = PERF_RECORD_MMAP, .misc = PERF_RECORD_MISC_USER, .mmap = code});
    writer_add(writer, &(struct record){.type = PERF_RECORD_SAMPLE,
                                        .misc = PERF_RECORD_MISC_USER,
                                        .sample = sample});
    return writer_finish(writer, &failure) ? 0 : 1;
}
