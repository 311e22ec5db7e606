/* A perf.data that a test writes into memory, and then reads. A surprise ends the process. */
#pragma once

#include "decoder/input/recording.h"
#include "decoder/perf_data/writer.h"

#define TIMED_SAMPLE_TYPE                                                                          \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct memory_file {
    struct writer *writer; /* until it is finished */
    FILE *stream;
    uint8_t *data;
    size_t size;
    struct recording *recording; /* once it is open */
    struct failure failure;
};

/* Starts a file with no events. NULL options are the defaults. */
void memory_file_begin(struct memory_file *file, const struct writer_options *options);
/* Adds an event with one id, whose records have TIMED_SAMPLE_TYPE and `more`. */
const struct event *memory_file_event(struct memory_file *file, const char *name, uint64_t id,
                                      uint64_t more);
void memory_file_sample(struct memory_file *file, uint64_t time, uint64_t ip);
void memory_file_round(struct memory_file *file);
/* Fills `data` and `size`. Finishes the writer, unless the test has done away with it. */
void memory_file_finish(struct memory_file *file);
/* Finishes the file if need be, and opens it afresh. False if it is refused. */
bool memory_file_open(struct memory_file *file);
/* The next record in perf's order, or NULL at the end. */
const struct record *memory_file_next(struct memory_file *file);
/* Reads all that is left. False if that fails. */
bool memory_file_drain(struct memory_file *file, size_t *sample_count);
void memory_file_free(struct memory_file *file);
