/* An output file that appears whole or not at all: it has no name until it is complete. */
#pragma once

#include "decoder/base/failure.h"

#include <stdio.h>

struct atomic_options {
    bool is_private;    /* for its owner alone */
    bool keeps_old;     /* a file that it replaces becomes PATH.old */
    bool makes_folders; /* those that are missing, along with the file */
};

struct atomic_file {
    FILE *stream; /* open for reading and writing */
    char *path;
    char *old_path; /* where the file that it replaces will go, or NULL */
    struct atomic_options options;
    bool is_direct; /* the path is a device or a pipe, which is written as it is */
};

bool atomic_file_open(struct atomic_file *file, const char *path, struct failure *failure);
bool atomic_file_open_with(struct atomic_file *file, const char *path,
                           struct atomic_options options, struct failure *failure);
/* Appends all that is left to read from the descriptor. `name` is its name, for messages. */
bool atomic_file_copy(struct atomic_file *file, int descriptor, const char *name,
                      struct failure *failure);
/* Both close the stream. A failed commit leaves the path as it was. */
bool atomic_file_commit(struct atomic_file *file, struct failure *failure);
void atomic_file_discard(struct atomic_file *file);

/* Makes the folders that lead to the path, for their owner alone. Sets errno if it fails. */
bool make_folders_for(const char *path);
/* For refusing an output that would replace an input. */
bool is_same_file(const char *path, const char *other_path);
