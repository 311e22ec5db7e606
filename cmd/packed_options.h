/* The options that a raw trace needs, as its pack stores them. */
#pragma once

#include "cmd/source.h"
#include "output/text/text.h"

/* A zeroed one is empty. */
struct packed_options {
    struct source_options options; /* only `raw` is filled, and not its path */
    VECTOR(char *) words;
};

void packed_options_store(struct text *text, const struct raw_trace_options *raw);
/* `name` is the pack's. Free the options after a failure too. */
bool packed_options_load(struct packed_options *packed, const char *path, const char *name,
                         struct failure *failure);
void packed_options_free(struct packed_options *packed);
