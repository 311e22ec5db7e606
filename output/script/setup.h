/* What the output of `script` is given. The caller owns all of it, and it outlives the output. */
#pragma once

#include "decoder/base/worker_pool.h"
#include "decoder/input/recording.h"
#include "output/fields/options.h"
#include "synth/setup/itrace.h"
#include "synth/sink/selection.h"

struct script_setup {
    const struct script_options *options;
    const struct itrace_options *itrace;
    const struct recording *recording;
    const struct selection *selection; /* may be NULL */
    struct worker_pool *workers;       /* may be NULL */
    int descriptor;
    uint64_t *bytes_written; /* as for batch_writer_new() */
    bool more_shards_follow; /* then what a dlfilter prints as it stops is left out */
};

/* How many threads may format. */
static inline unsigned script_jobs(const struct script_setup *setup)
{
    return setup->workers ? worker_pool_jobs(setup->workers) : 1;
}
