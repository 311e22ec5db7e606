/* An output file that appears whole or not at all: written beside its name, then renamed. */
#pragma once

#include "decoder/base/failure.h"

#include <stdio.h>

struct atomic_file {
    FILE *stream; /* open for reading and writing */
    char *path;
    char *draft_path; /* NULL when the path is a device or a pipe, which is written directly */
};

bool atomic_file_open(struct atomic_file *file, const char *path, struct failure *failure);
/* Both close the stream. A failed commit removes the draft. */
bool atomic_file_commit(struct atomic_file *file, struct failure *failure);
void atomic_file_discard(struct atomic_file *file);

/* For refusing an output that would replace an input. */
bool is_same_file(const char *path, const char *other_path);
