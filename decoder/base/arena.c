#include "decoder/base/arena.h"

#include "decoder/base/alloc.h"

#include <stdint.h>
#include <string.h>

enum {
    SMALLEST_CHUNK = 1 << 10,
    LARGEST_CHUNK = 1 << 20,
};

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    uint8_t data[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->chunks || size > arena->chunks->size - arena->used) {
        size_t room = SMALLEST_CHUNK + size +
                      (arena->total < LARGEST_CHUNK ? arena->total : (size_t)LARGEST_CHUNK);
        struct arena_chunk *chunk = allocate(1, sizeof(*chunk) + room);

        chunk->older = arena->chunks;
        chunk->size = room;
        *arena = (struct arena){.chunks = chunk, .total = arena->total + room};
    }
    arena->used += size;
    return arena->chunks->data + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_allocate(arena, size);

    return size ? memcpy(copy, data, size) : copy;
}

char *arena_copy_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string) + 1);
}

char *arena_take_string(struct arena *arena, char *string)
{
    char *copy = arena_copy_string(arena, string);

    free(string);
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;

        arena->chunks = chunk->older;
        free(chunk);
    }
    *arena = (struct arena){0};
}
