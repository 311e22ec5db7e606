/* Writing a pack: a recording, and whatever its machine's files were loaded from. */
#pragma once

#include "decoder/base/failure.h"
#include "output/text/text.h"

struct pack_input {
    const char *recording;                  /* the path of a file or a directory, not of a pipe */
    const struct temporary_set *data_files; /* without that, those of an unpacked directory */
    struct machine *machine;                /* which has seen all of it */
    struct text raw_options;                /* of a raw trace; empty for a recording */
};

/* Without a path, to standard output. */
bool pack_write(const char *path, const struct pack_input *input, struct failure *failure);
/* "data" or "data.N": the files that hold the records of a recording that is a directory. */
bool names_data_file(const char *name);
