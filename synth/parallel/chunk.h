/* One stretch of a trace that is decoded from a guessed state, and the work of decoding it. */
#pragma once

#include "decoder/base/worker_pool.h"
#include "synth/parallel/run.h"

struct chunk {
    struct task task;
    struct lookahead *lookahead;
    struct chunk *next;
    struct trace_piece piece;
    size_t piece_index;
    size_t psb, join, end; /* offsets in the piece */
    size_t settling;
    uint64_t due;             /* about when the reader gets there, in ticks */
    size_t byte_limit;        /* as does a full run, it leaves the rest to a sequel */
    uint64_t failures_before; /* of all guesses, when this one was made */
    struct run run;           /* from the join on */
    struct flow_state exit;   /* the guess, until it has been decoded */
    bool is_sequel;           /* goes on where a chunk stopped short, so it starts from no guess */
    bool usable;
    bool by_reader; /* was decoded on the thread that reads it */
    unsigned loans; /* to batches of samples, which keep it from being used again */
};

/* What one thread keeps between chunks. */
struct chunk_decoder {
    struct block_finder finder;
    /* Where its last chunk ended. That state is the best guess for a chunk that joins there. */
    struct {
        uint64_t piece_number; /* 0 for none */
        size_t offset;
        uint64_t lineage, failures_before;
        struct flow_state state;
    } last;
};

struct chunk_decoder *chunk_decoder_new(struct block_cache *blocks);
void chunk_decoder_free(struct chunk_decoder *decoder);

void chunk_decode(struct chunk *chunk, struct chunk_decoder *decoder);
/* Whether it stopped for want of code that may be in `code`, as happens while a program starts. */
bool chunk_came_before_code(const struct chunk *chunk, const struct code_view *code);
/* For the reader, once it is done with the output. See spoil_cache_lines(). */
void chunk_spoil_output(struct chunk *chunk, size_t moments_read);
