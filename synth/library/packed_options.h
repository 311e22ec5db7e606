/* The options of a raw trace, as its pack stores them: each is --NAME=VALUE and a zero byte. */
#pragma once

#include "synth/library/options.h"

typedef VECTOR(char) packed_options;

/* The caller frees the vector. */
packed_options packed_options_store(const struct raw_trace_options *raw);
/* Sets the options that the file at `path` holds. `name` is the pack's. */
bool packed_options_load(struct handle_options *options, const char *path, const char *name,
                         struct failure *failure);
