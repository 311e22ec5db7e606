/*
 * An arena for data that grows with the recording, of which mostly the newest is in use. Past
 * a few MiB it lives in a temporary file, whose older pages leave the resident set and come back
 * when they are read. So pointers stay valid, for any thread, until it is freed. A zeroed arena is
 * empty.
 */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/vector.h"

#include <stdbool.h>
#include <stdio.h>

struct spill_arena {
    struct arena heap; /* the first items, and all for which the file has no room */
    FILE *file;
    VECTOR(char *) chunks; /* of the file, mapped */
    size_t room;           /* left in the last chunk */
    bool file_failed;
};

/* Aligned to 8 bytes. */
void *spill_arena_copy(struct spill_arena *arena, const void *data, size_t size)
    __attribute__((returns_nonnull));
const char *spill_arena_copy_string(struct spill_arena *arena, const char *string)
    __attribute__((returns_nonnull));
/* Leaves the arena empty. */
void spill_arena_free(struct spill_arena *arena);
