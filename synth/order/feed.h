/* The steps of one trace, decoded a little ahead of where its reader is. */
#pragma once

#include "decoder/input/recording.h"
#include "synth/parallel/lookahead.h"
#include "synth/samples/missing_files.h"
#include "synth/setup/trace_setup.h"
#include "synth/sink/step_span.h"

/* What all feeds of a session share. */
struct feed_shared {
    struct recording *recording;
    const struct trace_setup *setup;
    struct flow_settings settings;
    struct lookahead lookahead;
    struct run scratch;                   /* where runs are repeated */
    struct missing_files *missing_files;  /* NULL reports all missing code */
    const struct flow_observer *observer; /* may be NULL; with one, nothing is decoded ahead */
    uint64_t feeds_added, pieces_added, bytes_added, bytes_passed;
};

struct feed {
    struct aux_queue queue;
    VECTOR(struct trace_piece) pieces;
    size_t last_with_data; /* plus one; 0 for none */
    size_t withheld;       /* pieces at the end that may not be read yet */
    size_t released_pieces, released_offset;

    struct code_view code;   /* as it is now */
    struct flow_state state; /* at the end of the run */
    struct run *run;         /* `own`, or that of `chunk` */
    struct run own;
    struct chunk *chunk;
    struct chunk_line ahead;

    /*
     * The reader's place in the run. Decoding has got as far as the steps and moments that it has
     * seen, whichever it counted last. It has used the steps before `used`.
     */
    size_t steps_seen, moments_seen, used, marks_passed;
    bool seen_by_moment;
};

/* A feed must not move. */
void feed_init(struct feed *feed);
void feed_free(struct feed *feed, struct feed_shared *shared);

void feed_add(struct feed *feed, struct feed_shared *shared, struct bytes buffer,
              uint64_t reference);

/* Replaces a run that has been read to its end. False if the trace has no more for now. */
bool feed_refill(struct feed *feed, struct feed_shared *shared, bool single_step);

/* Uses the next steps, up to `end` at most: as many as are routine, or as many as may not be. */
struct step_span feed_use(struct feed *feed, size_t end);

/*
 * Forgets what lies beyond the reader's place, and returns the state there, which may be changed.
 */
struct flow_state *feed_settle(struct feed *feed, struct feed_shared *shared);
/* From the reader's place on. */
void feed_set_code(struct feed *feed, struct feed_shared *shared, const struct code_view *code);
/* As flow_skip_ahead(). */
bool feed_skip_ahead(struct feed *feed, struct feed_shared *shared, uint64_t ticks);
