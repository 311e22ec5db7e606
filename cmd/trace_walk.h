/*
 * A pass over a recording in file order, for the commands that read packets and no code. It sorts
 * the trace data into queues, one for each CPU or thread, and prints the text that they make of it.
 */
#pragma once

#include "cmd/source.h"
#include "decoder/input/aux_queue.h"
#include "decoder/perf_data/record.h"
#include "output/text/text.h"

/* A zeroed one takes everything. */
struct walk_options {
    const char *cpus, *tids;
    uint64_t offset; /* in each queue's trace */
};

/* These fill a struct walk_options. */
extern const struct option_spec walk_specs[];

struct walk_queue {
    int32_t cpu, tid; /* the CPU is -1 for a thread's trace */
    struct aux_queue aux;
    void *state; /* the command's */
};

/* The caller zeroes it, and sets the first two fields. */
struct trace_walk {
    struct source *source;
    const struct walk_options *options;
    struct auxtrace_info_record info; /* without its pointers; zero until Intel PT is announced */
    uint64_t config;                  /* of the Intel PT event */
    VECTOR(struct walk_queue *) queues;
    struct table queues_by_index;
    struct selection *selection;
    struct text text; /* not yet printed */
    uint64_t unread;  /* of the piece being visited; the visitor sets it, for the progress line */
    bool any_wanted, output_failed;
};

/* `queue` and `piece` are NULL for a record without trace. Unwanted queues are left out. */
typedef void walk_visitor(void *self, const struct record *record, struct walk_queue *queue,
                          const struct aux_buffer *piece);

/* Ends early, with true, when standard output fails. */
bool trace_walk_run(struct trace_walk *walk, walk_visitor *visit, void *self,
                    struct failure *failure);
/* Prints the text if there is plenty. False once standard output has failed. */
bool trace_walk_print(struct trace_walk *walk);
/* Prints what is left and frees the rest, but not the queues' states. */
void trace_walk_end(struct trace_walk *walk);

/* Commands go through a piece in slices of this size, and release each from memory. */
#define WALK_SLICE_SIZE ((size_t)4 << 20)
