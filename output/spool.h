/*
 * Many texts that grow side by side and are read one after the other. Past a budget, they move
 * from memory to one temporary file. A zeroed spool is empty.
 */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/base/vector.h"
#include "output/text.h"

#include <stdio.h>

struct spool_extent {
    uint64_t offset;
    size_t size;
};

struct spool_stream {
    VECTOR(struct spool_extent) extents; /* in the file; they precede `recent` */
    struct text recent;
};

struct spool {
    VECTOR(struct spool_stream) streams;
    size_t held; /* bytes in memory */
    FILE *file;
    uint64_t file_size;
};

void spool_append(struct spool *spool, size_t stream, const void *data, size_t size);
/* Moves all to the file if more than `budget` bytes are in memory. */
bool spool_limit(struct spool *spool, size_t budget, struct failure *failure);
bool spool_is_empty(const struct spool *spool, size_t stream);
/* Returns 0 or an errno. */
int spool_write_out(const struct spool *spool, size_t stream, int descriptor);
void spool_free(struct spool *spool);
