/* A pack as input: unpacked into a private temporary folder, which lasts until it is closed. */
#pragma once

#include "cmd/pack/scratch.h"
#include "cmd/progress.h"

/* Zeroed when closed. */
struct unpacked {
    struct scratch scratch;
    char *recording; /* the path of a file or a directory */
    char *files;     /* the `pack_directory` of the image options */
};

/* Whether it is a file that begins like one. `path` may be NULL. */
bool is_pack(const char *path);
/* Close it after a failure too. */
bool pack_open(struct unpacked *pack, const char *path, struct progress *progress,
               struct failure *failure);
void pack_close(struct unpacked *pack);
