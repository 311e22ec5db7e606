#include "synth/parallel/chunk.h"

#include "decoder/base/cache_lines.h"

struct chunk_decoder *chunk_decoder_new(struct block_cache *blocks)
{
    struct chunk_decoder *decoder = allocate_resident(1, sizeof(*decoder));

    decoder->finder.cache = blocks;
    flow_state_init(&decoder->last.state);
    return decoder;
}

void chunk_decoder_free(struct chunk_decoder *decoder)
{
    if (decoder)
        flow_state_free(&decoder->last.state);
    free(decoder);
}

/* After a failure, a fresh guess must stop the same mistake from being handed on. */
static bool follows_last(const struct chunk *chunk, const struct chunk_decoder *decoder)
{
    return decoder->last.piece_number == chunk->piece.number &&
           decoder->last.offset == chunk->join &&
           decoder->last.lineage == chunk->run.code.source.lineage[false] &&
           decoder->last.failures_before == chunk->failures_before;
}

static void remember_ending(struct chunk_decoder *decoder, const struct chunk *chunk)
{
    decoder->last.piece_number = chunk->piece.number;
    decoder->last.offset = chunk->end;
    decoder->last.lineage = chunk->run.code.source.lineage[false];
    decoder->last.failures_before = chunk->failures_before;
    flow_state_copy(&decoder->last.state, &chunk->exit);
}

/* From the guess at the PSB up to the join. */
static bool settle_guess(struct chunk *chunk, struct flow_job job)
{
    struct run *run = &chunk->run;
    bool was_continuous = chunk->exit.facts.window.continuous;

    job.pause_offset = chunk->join;
    do {
        run_set_limits(run, run->room.steps, run->room.moments);
        run_decode(run, job, &chunk->exit);
    } while (run->stop == FLOW_FULL && !run->output.saw_end);
    /* The past is the best hint of whether tracing has paused in this sampling window. */
    chunk->exit.facts.window.continuous &= was_continuous;
    return run->stop == FLOW_PAUSED && !run->output.saw_end;
}

static bool reach_join(struct chunk *chunk, const struct chunk_decoder *decoder,
                       struct flow_job job)
{
    if (follows_last(chunk, decoder))
        flow_state_copy(&chunk->exit, &decoder->last.state);
    else if (!settle_guess(chunk, job))
        return false;
    flow_prepare_join(&chunk->exit, &chunk->run.settings);
    return true;
}

void chunk_decode(struct chunk *chunk, struct chunk_decoder *decoder)
{
    struct run *run = &chunk->run;
    bool reaches_end = chunk->end <= chunk->join + chunk->byte_limit;
    struct flow_job job = {
        .finder = &decoder->finder,
        .trace = {&chunk->piece, chunk->piece_index, chunk->piece_index + 1},
        .pause_piece = chunk->piece_index,
        .pause_offset = reaches_end ? chunk->end : chunk->join + chunk->byte_limit,
    };

    chunk->usable = chunk->is_sequel || reach_join(chunk, decoder, job);
    if (!chunk->usable)
        return;
    run_set_limits(run, run->room.steps, run->room.moments);
    run_decode(run, job, &chunk->exit);
    if (chunk->exit.facts.cycles.deferred)
        cycles_close_journal(&run->output.deferred_cycles, run->output.steps,
                             run->output.step_count);
    chunk->usable = !run->output.saw_end;
    if (chunk->usable && run->stop == FLOW_PAUSED && reaches_end)
        remember_ending(decoder, chunk);
}

bool chunk_came_before_code(const struct chunk *chunk, const struct code_view *code)
{
    return chunk->run.stop == FLOW_NEEDS_CODE && code_view_extends(code, &chunk->run.code) &&
           !code_view_equals(code, &chunk->run.code);
}

void chunk_spoil_output(struct chunk *chunk, size_t moments_read)
{
    const struct flow_output *output = &chunk->run.output;

    if (chunk->by_reader)
        return;
    spoil_cache_lines(output->moments, moments_read * sizeof(*output->moments));
    if (!chunk->loans)
        spoil_cache_lines(output->steps, output->step_count * sizeof(*output->steps));
}
