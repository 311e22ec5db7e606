/*
 * A chunk is a part of one AUX buffer that a worker thread decodes ahead.
 *
 *     PSB           join                    next PSB      end, the next chunk's join
 *      |-- warm-up --|------------ the chunk's run -------------|
 *
 * The worker starts at the PSB from a guessed state. PSB+ restates the IP and the TSC, and return
 * compression starts afresh there, but the clock needs a few more MTC and CYC packets to come
 * right. So the steps up to the join are thrown away. When the main thread gets to the join, it
 * compares its own state with the one that the worker had there, and uses the run if they agree.
 */
#pragma once

#include "decoder/base/worker_pool.h"
#include "synth/parallel/run.h"

struct chunk {
    struct task task;
    struct chunk_planner *planner;
    struct chunk *next;       /* in its queue's list, or among the spare ones */
    struct aux_buffer buffer; /* a copy, since the queue's array can move */
    size_t buffer_index;
    size_t join, end;         /* offsets in the buffer */
    size_t warm_up;           /* the bytes that were planned for it */
    uint64_t tsc;             /* of its PSB: about when the main thread will need it */
    bool is_continuation;     /* starts from the true state where a chunk stopped short */
    struct flow_state *state; /* the guess at first, and the state after the run once decoded */
    struct run run;
    bool has_run;        /* it reached the join, and the run did not need the next buffer */
    bool by_worker;      /* it was not decoded on the main thread */
    unsigned references; /* from batches to its steps; it is not used again while there are any */
};

/* On any thread. The run stops short of the end when it is full, or after `byte_limit` bytes. */
void chunk_decode(struct chunk *chunk, struct block_finder *finder, size_t byte_limit);

enum chunk_verdict {
    CHUNK_RIGHT,
    CHUNK_WRONG,
    CHUNK_UNLUCKY, /* wrong for a reason that says nothing about later guesses */
};

/* Compares a decoded chunk with the true state, code and settings at its join. */
enum chunk_verdict chunk_check(struct chunk *chunk, struct flow_state *state,
                               const struct thread_code *code,
                               const struct flow_settings *settings);
