/* Many small allocations that never move and are freed together. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_chunk *chunks; /* newest first */
    size_t used;                /* bytes taken from the newest chunk */
    size_t total;               /* bytes in all chunks */
};

/* Zeroed memory, aligned to 8 bytes. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t size)
    __attribute__((returns_nonnull));
char *arena_copy_string(struct arena *arena, const char *string) __attribute__((returns_nonnull));
/* Moves a string from the heap into the arena. */
char *arena_take_string(struct arena *arena, char *string) __attribute__((returns_nonnull));
/* Frees everything and leaves the arena empty. */
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
