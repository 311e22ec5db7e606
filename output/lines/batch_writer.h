/*
 * Formats batches of samples on a pool of threads, and writes their text in order. Whichever thread
 * is free formats or writes, and the bytes never depend on which one it is.
 */
#pragma once

#include "decoder/base/failure.h"
#include "output/lines/carried_state.h"
#include "output/text/text.h"
#include "synth/sink/sink.h"

/* Batches start small, so that the first line appears at once. */
#define SMALLEST_BATCH 16

struct batch_writer;
struct worker_pool;

struct batch_format {
    void *self;
    /* Runs on any thread, and leaves `state` as it is after the last line. */
    void (*format)(void *self, unsigned worker, const struct batch *batch,
                   struct carried_state *state, struct text *text);
    /*
     * Changes `state` as `format` would, but cheaply, so that the next batch need not wait for this
     * one. It runs in order, as worker 0. It returns false, and changes nothing, if worker 0 must
     * also format the batch in order. NULL means that this is so for every batch.
     */
    bool (*skip)(void *self, const struct batch *batch, struct carried_state *state);
};

/*
 * The pool may be NULL. Only the pool's own thread calls these functions. `*bytes_written` is how
 * much of the same text an earlier writer wrote, which this one leaves out and adds to.
 */
struct batch_writer *batch_writer_new(const struct batch_format *format,
                                      struct worker_pool *workers, int descriptor,
                                      uint64_t *bytes_written);
/* As a sink's `consume` and `drain`. False means that nothing more can be written. */
bool batch_writer_consume(struct batch_writer *writer, struct batch *batch);
bool batch_writer_drain(struct batch_writer *writer);
/* Drains and frees the writer. A closed pipe is no failure. */
bool batch_writer_finish(struct batch_writer *writer, struct failure *failure);

/* Returns 0 or an errno. If the descriptor is non-blocking and full, it waits. */
int write_fully(int descriptor, const void *data, size_t size);
/* Turns such an errno into a failure. EPIPE is none: the reader has simply had enough. */
bool check_output_error(int error, struct failure *failure);
