/* The formats of `script`: perf's text, --json and --stable. */
#pragma once

#include "output/lines/batch_writer.h"
#include "output/script/setup.h"

struct output_format {
    struct batch_format batches;
    /*
     * Sees each batch on the session's thread before it is formatted, and an empty one at the end.
     * To change anything that workers read, it must first drain the writer.
     */
    bool (*prepare)(void *self, const struct batch *batch, struct batch_writer *writer,
                    struct failure *failure);
    /* Writes whatever the format has held back. May be NULL. */
    bool (*flush)(void *self, int descriptor, struct failure *failure);
    void (*free)(void *self);
};

/* The result must be freed even if this fails. */
bool perf_format_new(struct output_format *result, const struct script_setup *setup,
                     struct failure *failure);
struct output_format json_format_new(const struct script_setup *setup);
struct output_format stable_format_new(const struct script_setup *setup);
