/*
 * The perf.data of an emulated run: what `perf record` would write, with a buffer for each thread.
 */
#pragma once

#include "cmd/plugin/channel.h"
#include "cmd/record/encoder.h"
#include "cmd/record/settings.h"
#include "decoder/dso/build_id_cache.h"
#include "decoder/files/atomic_file.h"
#include "decoder/perf_data/writer.h"

struct task_id {
    int32_t pid, tid;
};

/* Where one thread's trace goes. */
struct trace_queue {
    struct task_id task;
    int32_t index;
    uint64_t offset;
};

struct perf_file {
    struct atomic_file output;
    struct writer *writer;
    const struct event *side_band;
    struct features features;
    struct build_id_cache *cache;
    struct table paths; /* the entries of the table of build-ids */
    struct arena strings;
    int32_t queue_count;
};

/* The emulation outlives the file. */
bool perf_file_open(struct perf_file *file, const struct emulation *emulation,
                    struct failure *failure);
bool perf_file_commit(struct perf_file *file, struct failure *failure);
void perf_file_discard(struct perf_file *file);

/* The first process starts to run a program. */
void perf_file_add_program(struct perf_file *file, int32_t pid, const char *path);
/* Any message but MESSAGE_EXEC. A mapping's file goes into the build-id cache as it is now. */
void perf_file_add_message(struct perf_file *file, struct task_id task,
                           const struct message *message);
void perf_file_add_exit(struct perf_file *file, struct task_id task, int32_t parent_pid,
                        uint64_t cycles);

struct trace_queue perf_file_add_queue(struct perf_file *file, struct task_id task);
void perf_file_add_trace_start(struct perf_file *file, struct task_id task, uint64_t cycles);
/* Moves the encoder's packets to the file. */
void perf_file_add_trace(struct perf_file *file, struct trace_queue *queue,
                         struct encoder *encoder);
