/* The steps of one trace, decoded a little ahead of where its reader is. */
#pragma once

#include "decoder/input/recording.h"
#include "synth/parallel/planner.h"
#include "synth/samples/missing_files.h"
#include "synth/samples/step_span.h"
#include "synth/setup/trace_setup.h"

/* What all feeds of a session share. */
struct decoder_shared {
    struct recording *recording;
    const struct trace_setup *setup;
    struct flow_settings settings;
    struct chunk_planner planner;
    struct run scratch;                   /* where runs are repeated */
    struct missing_files *missing_files;  /* NULL reports all missing code */
    const struct flow_observer *observer; /* may be NULL; with one, nothing is decoded ahead */
    uint64_t queue_count, buffers_added, bytes_added, bytes_passed;
};

struct queue_decoder {
    struct aux_queue queue;
    VECTOR(struct aux_buffer) buffers;
    size_t last_with_data; /* plus one; 0 for none */
    size_t withheld;       /* buffers at the end that may not be read yet */
    size_t released_buffers, released_offset;

    struct thread_code code;  /* as it is now */
    struct flow_state *state; /* at the end of the run */
    struct run *run;          /* `own`, or that of `chunk` */
    struct run own;
    struct chunk *chunk;
    struct chunk_list chunks;

    /*
     * The reader's place in the run. Decoding has got as far as the steps and time updates that it
     * has seen, whichever it counted last. It has used the steps before `used`.
     */
    size_t steps_seen, time_updates_seen, steps_taken, specials_passed;
    bool seen_by_time_update;
};

/* A feed must not move. */
void queue_decoder_init(struct queue_decoder *decoder);
void queue_decoder_free(struct queue_decoder *decoder, struct decoder_shared *shared);

void queue_decoder_add(struct queue_decoder *decoder, struct decoder_shared *shared,
                       struct bytes data, uint64_t reference);

/* Replaces a run that has been read to its end. False if the trace has no more for now. */
bool queue_decoder_refill(struct queue_decoder *decoder, struct decoder_shared *shared,
                          bool single_step);

/* Uses the next steps, up to `end` at most: as many as are routine, or as many as may not be. */
struct step_span queue_decoder_take(struct queue_decoder *decoder, size_t end);

/*
 * Forgets what lies beyond the reader's place, and returns the state there, which may be changed.
 */
struct flow_state *queue_decoder_rewind(struct queue_decoder *decoder,
                                        struct decoder_shared *shared);
/* From the reader's place on. */
void queue_decoder_set_code(struct queue_decoder *decoder, struct decoder_shared *shared,
                            const struct thread_code *code);
/* As flow_skip_ahead(). */
bool queue_decoder_skip_ahead(struct queue_decoder *decoder, struct decoder_shared *shared,
                              uint64_t ticks);
