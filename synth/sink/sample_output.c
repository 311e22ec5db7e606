#include "synth/sink/sample_output.h"

#include "decoder/base/alloc.h"

#define SCRAP_CAPACITY 256

/* A batch that comes back from the sink has been formatted. */
static void repay_loans(struct sample_batch *batch)
{
    VECTOR_EACH (loan, batch->loans)
        --*loan->loans;
    batch->loans.count = 0;
}

static void start_batch(struct sample_output *output, struct sample_batch *filled)
{
    bool wanted = !output->stopped && (!output->in_earlier_shard || output->wants_earlier_shards);

    if (!read_is_sound(NULL)) {
        output->stopped = true;
    } else if (filled || wanted) {
        output->batch = output->sink->exchange(output->sink->self, filled);
        output->stopped |= !output->batch;
    }
    if (!wanted || output->stopped) {
        output->batch = &output->scrap;
        output->scrap.count = 0;
        arena_free(&output->scrap.details);
    }
    repay_loans(output->batch);
    output->batch->earlier_shard = output->in_earlier_shard;
}

void sample_output_init(struct sample_output *output, const struct sample_sink *sink,
                        const struct session_options *options)
{
    *output = (struct sample_output){
        .sink = sink,
        .scrap = {.samples = allocate(SCRAP_CAPACITY, sizeof(struct sample)),
                  .capacity = SCRAP_CAPACITY},
        .wants_earlier_shards = options->want_earlier_shards,
        .in_earlier_shard = options->shard > 0,
    };
    start_batch(output, NULL);
}

void sample_output_free(struct sample_output *output)
{
    free(output->scrap.samples);
    arena_free(&output->scrap.details);
}

static void pass_on(struct sample_output *output)
{
    start_batch(output, output->batch == &output->scrap ? NULL : output->batch);
}

void sample_output_make_room(struct sample_output *output)
{
    struct sample_batch *batch = output->batch;

    if (batch != &output->scrap && output->sink->sift)
        output->sink->sift(output->sink->self, batch);
    if (batch->count >= batch->capacity)
        pass_on(output);
}

void sample_output_flush(struct sample_output *output)
{
    if (!batch_is_empty(output->batch))
        pass_on(output);
}

void sample_output_begin_shard(struct sample_output *output)
{
    output->in_earlier_shard = false;
    pass_on(output);
}

void sample_output_stop(struct sample_output *output)
{
    output->stopped = true;
    pass_on(output);
}

size_t sample_output_lend(struct sample_output *output, const struct sample_mould *mould,
                          const struct step *steps, size_t count, unsigned *loans)
{
    struct sample_batch *batch = sample_output_batch(output);
    size_t room = batch->capacity - batch->count;

    if (batch == &output->scrap)
        return count;
    count = count < room ? count : room;
    VECTOR_PUSH(batch->loans,
                (struct step_loan){*mould, steps, (uint32_t)count, (uint32_t)batch->count, loans});
    ++*loans;
    batch->borrowed += count;
    batch->capacity -= count;
    return count;
}

struct sample_detail *sample_output_detail(struct sample_output *output)
{
    struct sample *sample = &output->batch->samples[output->batch->count - 1];
    /* The batch is still ours to change, so the detail is too. */
    union {
        const struct sample_detail *shared;
        struct sample_detail *own;
    } detail = {sample->detail};

    if (!detail.own)
        sample->detail = detail.own = ARENA_NEW(&output->batch->details, struct sample_detail);
    return detail.own;
}
