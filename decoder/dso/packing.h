/* What `pack` asks of a DSO: which files it was read from. search.h names them in the pack. */
#pragma once

#include "decoder/dso/search.h"

/* One of the two is set, or neither if there is no such file. */
struct file_to_pack {
    const char *path;
    struct bytes bytes;
};

/* Finds the file if need be. There is none if the DSO is not needed, or it is of another build. */
struct file_to_pack dso_file_to_pack(struct dso *dso, enum dso_file file);
/* Whether the DSO has been read from this path, or ran from it. */
bool dso_was_read_from(const struct dso *dso, const char *path);
