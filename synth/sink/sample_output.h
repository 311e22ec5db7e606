/* Fills batches of samples and hands them to the sink. */
#pragma once

#include "synth/order/session.h"

struct sample_output {
    const struct sample_sink *sink;
    struct sample_batch *batch;
    struct sample_batch scrap; /* takes what no sink wants */
    bool wants_earlier_shards;
    bool in_earlier_shard;
    bool stopped; /* by the sink, or at the end of the shard */
};

void sample_output_init(struct sample_output *output, const struct sample_sink *sink,
                        const struct session_options *options);
void sample_output_free(struct sample_output *output);

/* For a full batch, which mostly gives way to another. */
void sample_output_make_room(struct sample_output *output);
/* Hands over the batch, if it holds anything, and starts another. */
void sample_output_flush(struct sample_output *output);
void sample_output_begin_shard(struct sample_output *output);
/* Flushes, and drops all that comes later. */
void sample_output_stop(struct sample_output *output);

/* A batch with room for at least one more sample. */
static inline struct sample_batch *sample_output_batch(struct sample_output *output)
{
    if (output->batch->count == output->batch->capacity)
        sample_output_make_room(output);
    return output->batch;
}

/* The caller fills the whole sample. */
static inline struct sample *sample_output_add(struct sample_output *output)
{
    struct sample_batch *batch = sample_output_batch(output);

    return &batch->samples[batch->count++];
}

/* For a sink that takes loans. Returns how many of the steps it has dealt with, at least one. */
size_t sample_output_lend(struct sample_output *output, const struct sample_mould *mould,
                          const struct step *steps, size_t count, unsigned *loans);

/* Memory that lives as long as the sample that was added last. */
static inline struct arena *sample_output_arena(struct sample_output *output)
{
    return &output->batch->details;
}

/* That of the sample added last, which gets one if it has none yet. */
struct sample_detail *sample_output_detail(struct sample_output *output);
