/* A pack as input: unpacked into temporary files, which last until it is closed. */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/files/temporary_set.h"
#include "output/text/progress.h"

/* Zeroed when closed. */
struct unpacked {
    struct temporary_set top;       /* the members that are in no folder */
    struct temporary_set directory; /* the data files of a recording that is one */
    struct temporary_set files;     /* the `pack` of the image options */
    const char *recording;          /* its path, unless it is a directory */
    const char *options;            /* the path of a raw trace's options; NULL for a recording */
    bool is_open;
};

/* Takes nothing out of a pipe. */
bool begins_like_pack(int descriptor);
/* The same for a regular file. */
bool is_pack(const char *path);
/* Takes the descriptor over. Close the pack after a failure too. */
bool pack_open(struct unpacked *pack, int descriptor, const char *name, struct progress *progress,
               struct failure *failure);
void pack_close(struct unpacked *pack);
