/*
 * An arena for what piles up over a whole recording, and of which mostly the newest is in use. Past
 * a few MiB it lives in a temporary file, whose older pages leave the resident set and come back
 * when they are read. So pointers stay valid, for any thread, until it is freed. A zeroed store is
 * empty.
 */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/vector.h"

#include <stdbool.h>
#include <stdio.h>

struct store {
    struct arena heap; /* the first items, and all for which the file has no room */
    FILE *file;
    VECTOR(char *) chunks; /* of the file, mapped */
    size_t room;           /* left in the last chunk */
    bool file_failed;
};

/* Aligned to 8 bytes. */
void *store_copy(struct store *store, const void *data, size_t size)
    __attribute__((returns_nonnull));
const char *store_copy_string(struct store *store, const char *string)
    __attribute__((returns_nonnull));
/* Leaves the store empty. */
void store_free(struct store *store);
