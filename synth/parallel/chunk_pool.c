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
        for (size_t index = 0; index < CHUNK_RUN_LIMIT; index++) {
            run_free(&chunk->runs[index].run);
            flow_state_free(chunk->runs[index].exit);
        }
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

    struct step *steps = (void *)(VECTOR_LAST(pool->slabs) + index * bytes);

    run_use_memory(&chunk->runs->run, steps, (void *)(steps + pool->usual.steps), pool->usual);
    return chunk;
}

/* Empties the chunk, and enlarges whichever array it filled. */
static void reuse_chunk(struct chunk *chunk, struct run_size largest)
{
    struct run_size size = chunk->runs->run.capacity;

    if (chunk->used.steps == size.steps)
        size.steps = largest.steps;
    if (chunk->used.time_updates == size.time_updates)
        size.time_updates = largest.time_updates;
    run_set_limits(&chunk->runs->run, size);
    chunk->used = (struct run_size){0};
    chunk->run_count = 0;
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
    reuse_chunk(chunk, pool->largest);
    return chunk;
}

/* The last one released is used first, since it is the most likely to be in the caches. */
void chunk_pool_release(struct chunk_pool *pool, struct chunk *chunk)
{
    chunk->next = pool->spare;
    pool->spare = chunk;
}
