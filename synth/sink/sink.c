#include "synth/sink/sink.h"

void batch_init(struct batch *batch)
{
    *batch = (struct batch){.samples = allocate_buffer(BATCH_LIMIT * sizeof(struct sample))};
}

void batch_clear_runs(struct batch *batch)
{
    VECTOR_EACH (run, batch->runs)
        if (run->references)
            --*run->references;
    batch->runs.count = batch->step_count = 0;
}

void batch_clear(struct batch *batch)
{
    batch_clear_runs(batch);
    batch->count = 0;
    if (batch->details.total)
        arena_free(&batch->details);
}

void batch_free(struct batch *batch)
{
    free(batch->samples);
    free(batch->step_copies);
    VECTOR_FREE(batch->runs);
    arena_free(&batch->details);
}
