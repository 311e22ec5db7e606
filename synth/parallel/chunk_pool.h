/*
 * The memory of chunks. Page faults are much of what a second job costs, so chunks are few, are
 * used again, and have their output side by side in huge pages.
 */
#pragma once

#include "synth/parallel/chunk.h"

/* Zero all but the two sizes. */
struct chunk_pool {
    struct run_size usual, largest; /* a chunk's capacity before and after it has first been full */
    struct chunk *spare;
    unsigned chunk_count;
    VECTOR(uint8_t *) slabs; /* each holds the usual output of several chunks */
};

/* Every chunk has been released. */
void chunk_pool_free(struct chunk_pool *pool);

/* NULL if too many are in use. */
struct chunk *chunk_pool_get(struct chunk_pool *pool);
/* Its steps stay as they are for as long as it has references. */
void chunk_pool_release(struct chunk_pool *pool, struct chunk *chunk);
