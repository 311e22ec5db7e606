/*
 * Turns batches of samples into text on a pool of threads, and writes the texts in order from a
 * bounded ring. Whichever thread is free formats or writes; the bytes never depend on which.
 */
#pragma once

#include "decoder/base/failure.h"
#include "output/text/text.h"
#include "synth/sink/sink.h"

/* Batches start small, so that the first line comes at once, and then follow the text. */
#define SMALLEST_BATCH 16

struct batch_writer;
struct worker_pool;

/* What a line's text owes to the lines before it. */
struct carried_state {
    uint64_t time_origin;
    size_t name_column_width;
};

struct batch_format {
    void *self;
    /* Runs on any thread, and leaves `state` as it is after the last line. */
    void (*format)(void *self, unsigned worker, const struct batch *batch,
                   struct carried_state *state, struct text *text);
    /*
     * Changes `state` just as `format` would, but cheaply; runs as worker 0, in order. Returns
     * false, with no change, if this batch must be formatted in order and by worker 0 too. May be
     * NULL, if all must.
     */
    bool (*skip)(void *self, const struct batch *batch, struct carried_state *state);
};

/* The pool may be NULL. Only the pool's own thread calls these functions. */
struct batch_writer *batch_writer_new(const struct batch_format *format,
                                      struct worker_pool *workers, int descriptor);
/* As a sink's `consume` and `drain`. False means that nothing more can be written. */
bool batch_writer_consume(struct batch_writer *writer, struct batch *batch);
bool batch_writer_drain(struct batch_writer *writer);
/* Drains and frees the writer. A closed pipe is no failure. */
bool batch_writer_finish(struct batch_writer *writer, struct failure *failure);

/* Returns 0 or an errno. Waits for a descriptor that does not block. */
int write_fully(int descriptor, const void *data, size_t size);
/* Turns such a result into a failure, unless it only says that the reader has left. */
bool check_output_error(int error, struct failure *failure);
