/* A recording made with --kcore is a directory, with a copy of each kernel beside the data. */
#pragma once

#include "decoder/base/failure.h"

/* Makes the directory `output`, and copies the kernels of `input` into it. */
bool copy_kernels(const char *input, const char *output, struct failure *failure);
