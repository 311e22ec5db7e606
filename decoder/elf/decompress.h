/* Decompresses gzip, xz and zstd data, as found in kernel modules and ELF sections. */
#pragma once

#include "decoder/base/bytes.h"

#include <stdio.h>

/*
 * Returns a descriptor of a temporary file that holds the decompressed data, or -1 if the data is
 * in none of the three formats. Damaged or oversized data gives -1 and a warning that names `path`.
 */
int open_decompressed(struct bytes compressed, const char *path);

/* Both return what went wrong, or NULL. `total` counts all that was decompressed into the file. */
typedef const char *decompressing_writer(FILE *file, const void *source);
const char *append_decompressed(FILE *file, struct bytes compressed, size_t *total);
/* Returns a descriptor of a temporary file that the writer fills, or -1 after a warning. */
int open_temporary_copy(decompressing_writer *write_to, const void *source, const char *path);
