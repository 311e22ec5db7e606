/* Compressed kernel modules and sections. */
#pragma once

#include "decoder/base/bytes.h"

#include <stdio.h>

/*
 * A descriptor of an unnamed file with what gzip, xz or zstd data expands to; -1 for any other
 * data. Damaged data, and data that expands past the limit, also get a warning that names `path`.
 */
int open_expanded(struct bytes compressed, const char *path);

/* These return what went wrong, or NULL. `total` counts all that was expanded into the file. */
typedef const char *expansion_writer(FILE *file, const void *source);
const char *append_expanded(FILE *file, struct bytes compressed, size_t *total);
/* A descriptor of a temporary file that the writer fills, or -1 after a warning about `path`. */
int open_written(expansion_writer *write_to, const void *source, const char *path);
