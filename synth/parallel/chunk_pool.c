#include "synth/parallel/chunk_pool.h"

enum {
    /* This bounds the slabs at 96 MiB. */
    CHUNK_LIMIT = 24,
    /* One slab for all of them would count against the memory limit of a small job. */
    CHUNKS_PER_SLAB = 8,
};

void chunk_pool_free(struct chunk_pool *pool)
{
    while (pool->spare) {
        struct chunk *chunk = pool->spare;

        pool->spare = chunk->next;
        run_free(&chunk->run);
        flow_state_free(chunk->state);
        free(chunk);
    }
    VECTOR_EACH (slab, pool->slabs)
        free(*slab);
    VECTOR_FREE(pool->slabs);
}

static struct chunk *new_chunk(struct chunk_pool *pool)
{
    struct chunk *chunk = NEW(struct chunk);
    size_t bytes = run_size_bytes(pool->usual);
    size_t index = pool->chunk_count++ % CHUNKS_PER_SLAB;

    if (!index)
        VECTOR_PUSH(pool->slabs, allocate_huge(CHUNKS_PER_SLAB * bytes));
    run_use_memory(&chunk->run, VECTOR_LAST(pool->slabs) + index * bytes, pool->usual);
    return chunk;
}

/* Enlarges whichever array the last run filled. */
static void grow_if_full(struct run *run, struct run_size largest)
{
    struct run_size size = run->capacity;

    if (run->output.step_count == size.steps)
        size.steps = largest.steps;
    if (run->output.time_update_count == size.time_updates)
        size.time_updates = largest.time_updates;
    run_set_limits(run, size);
}

struct chunk *chunk_pool_get(struct chunk_pool *pool)
{
    struct chunk **link = &pool->spare;

    while (*link && (*link)->references)
        link = &(*link)->next;

    struct chunk *chunk = *link;

    if (!chunk)
        return pool->chunk_count < CHUNK_LIMIT ? new_chunk(pool) : NULL;
    *link = chunk->next;
    chunk->next = NULL;
    grow_if_full(&chunk->run, pool->largest);
    return chunk;
}

/* The last one released is used first, since it is the most likely to be in the caches. */
void chunk_pool_release(struct chunk_pool *pool, struct chunk *chunk)
{
    chunk->next = pool->spare;
    pool->spare = chunk;
}
