/* One stretch of a trace that is decoded from a guessed state, and the work of decoding it. */
#pragma once

#include "decoder/base/worker_pool.h"
#include "synth/parallel/run.h"

struct chunk {
    struct task task;
    struct chunk_planner *planner;
    struct chunk *next;
    struct aux_buffer buffer;
    size_t buffer_index;
    size_t psb, join, end; /* offsets in the buffer */
    size_t warm_up;
    uint64_t due;            /* about when the reader gets there, in ticks */
    size_t byte_limit;       /* as does a full run, it leaves the rest to a sequel */
    struct run run;          /* from the join on */
    struct flow_state *exit; /* the guess, until it has been decoded */
    bool is_continuation;    /* goes on where a chunk stopped short, so it starts from no guess */
    bool usable;
    unsigned references; /* to batches of samples, which keep it from being used again */
};

void chunk_decode(struct chunk *chunk, struct block_finder *finder);
/* Whether it stopped for want of code that may be in `code`, as happens while a program starts. */
bool chunk_came_before_code(const struct chunk *chunk, const struct thread_code *code);
