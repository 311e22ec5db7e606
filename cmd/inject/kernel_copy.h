/* A recording made with --kcore is a directory, with a copy of each kernel beside the data. */
#pragma once

#include "decoder/base/vector.h"
#include "decoder/files/atomic_file.h"

typedef VECTOR(struct atomic_file) atomic_file_list;

/* Copies each kernel file of `input` under `output`, and lists it in `outputs`, even on failure. */
bool copy_kernels(const char *input, const char *output, struct atomic_options options,
                  atomic_file_list *outputs, struct failure *failure);
