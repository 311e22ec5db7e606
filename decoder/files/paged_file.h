/*
 * A file that may be impossible to map, such as /proc/kcore, and is read in many small pieces. The
 * pages that were read are kept, up to a limit.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct paged_file;

/* Takes over the descriptor. `path` is for messages, and must outlive the file. */
struct paged_file *paged_file_new(int descriptor, const char *path);
/* `file` may be NULL. */
void paged_file_free(struct paged_file *file);
/*
 * Copies up to `size` bytes, and returns how many. If the file has shrunk, the read is abandoned.
 * Any thread may call this.
 */
size_t paged_file_read(struct paged_file *file, uint64_t offset, void *buffer, size_t size);
