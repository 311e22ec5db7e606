#include "synth/parallel/chunk.h"

/* From the guess at the PSB up to the join. */
static bool warm_up(struct chunk *chunk, struct flow_job job)
{
    struct run *run = &chunk->run;
    bool was_continuous = chunk->exit.facts.window.continuous;

    job.pause_offset = chunk->join;
    do {
        run_set_limits(run, run->capacity.steps, run->capacity.time_updates);
        run_decode(run, job, &chunk->exit);
    } while (run->stop == FLOW_FULL && !run->output.saw_end);
    /* The past is the best hint of whether tracing has paused in this sampling window. */
    chunk->exit.facts.window.continuous &= was_continuous;
    if (run->stop != FLOW_PAUSED || run->output.saw_end)
        return false;
    flow_prepare_join(&chunk->exit, &run->settings);
    return true;
}

void chunk_decode(struct chunk *chunk, struct block_finder *finder)
{
    struct run *run = &chunk->run;
    bool reaches_end = chunk->end <= chunk->join + chunk->byte_limit;
    struct flow_job job = {
        .finder = finder,
        .trace = {&chunk->buffer, chunk->buffer_index, chunk->buffer_index + 1},
        .pause_buffer = chunk->buffer_index,
        .pause_offset = reaches_end ? chunk->end : chunk->join + chunk->byte_limit,
    };

    chunk->usable = chunk->is_continuation || warm_up(chunk, job);
    if (!chunk->usable)
        return;
    run_set_limits(run, run->capacity.steps, run->capacity.time_updates);
    run_decode(run, job, &chunk->exit);
    if (chunk->exit.facts.cycles.deferred)
        cycles_close_journal(&run->output.deferred_cycles, run->output.steps,
                             run->output.step_count);
    chunk->usable = !run->output.saw_end;
}

bool chunk_came_before_code(const struct chunk *chunk, const struct thread_code *code)
{
    return chunk->run.stop == FLOW_NEEDS_CODE && thread_code_extends(code, &chunk->run.code) &&
           !thread_code_equals(code, &chunk->run.code);
}
