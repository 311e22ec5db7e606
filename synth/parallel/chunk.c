#include "synth/parallel/chunk.h"

/* From the guess at the PSB up to the join. */
static bool warm_up(struct chunk *chunk, struct flow_job job)
{
    struct run *run = &chunk->run;
    bool continuous = flow_window_is_continuous(chunk->exit);

    job.pause.offset = chunk->join;
    do {
        run_set_limits(run, run->capacity.steps, run->capacity.time_updates);
        run_decode(run, job, chunk->exit);
    } while (run->stop == FLOW_FULL && !run->output.saw_end);
    if (run->stop != FLOW_PAUSED || run->output.saw_end)
        return false;
    flow_prepare_join(chunk->exit, &run->settings, continuous);
    return true;
}

void chunk_decode(struct chunk *chunk, struct block_finder *finder)
{
    struct run *run = &chunk->run;
    bool reaches_end = chunk->end <= chunk->join + chunk->byte_limit;
    struct flow_job job = {
        .finder = finder,
        .trace = {&chunk->buffer, chunk->buffer_index, chunk->buffer_index + 1},
        .pause.buffer = chunk->buffer_index,
        .pause.offset = reaches_end ? chunk->end : chunk->join + chunk->byte_limit,
    };

    chunk->usable = chunk->is_continuation || warm_up(chunk, job);
    if (!chunk->usable)
        return;
    run_set_limits(run, run->capacity.steps, run->capacity.time_updates);
    run_decode(run, job, chunk->exit);
    chunk->usable = !run->output.saw_end;
}

bool chunk_came_before_code(const struct chunk *chunk, const struct thread_code *code)
{
    return chunk->run.stop == FLOW_NEEDS_CODE && thread_code_extends(code, &chunk->run.code) &&
           !thread_code_equals(code, &chunk->run.code);
}
