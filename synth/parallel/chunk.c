#include "synth/parallel/chunk.h"

/* Decodes from the guess up to the join. False if it cannot get there. */
static bool warm_up(struct chunk *chunk, struct flow_job job)
{
    struct run *run = &chunk->run;
    bool continuous = flow_window_is_continuous(chunk->state);

    job.pause.offset = chunk->join;
    do {
        run_set_limits(run, run->capacity);
        run_decode(run, job, chunk->state);
    } while ((run->stop == FLOW_FULL || run->stop == FLOW_SWITCH) && !run->output.saw_end);
    if (run->stop != FLOW_PAUSED || run->output.saw_end)
        return false;
    flow_prepare_join(chunk->state, &run->settings, continuous);
    return true;
}

void chunk_decode(struct chunk *chunk, struct block_finder *finder, size_t byte_limit)
{
    struct run *run = &chunk->run;
    size_t limit = chunk->join + byte_limit;
    struct flow_job job = {
        .finder = finder,
        .trace = {&chunk->buffer, chunk->buffer_index, chunk->buffer_index + 1},
        .pause = {chunk->buffer_index, chunk->end < limit ? chunk->end : limit},
    };

    chunk->has_run = chunk->is_continuation || warm_up(chunk, job);
    if (!chunk->has_run)
        return;
    run_set_limits(run, run->capacity);
    run_decode(run, job, chunk->state);
    chunk->has_run = !run->output.saw_end;
}

/* Whether it lacked code that may have been mapped since, as happens while a program starts. */
static bool ran_before_mmap(const struct run *run, const struct thread_code *code)
{
    return run->stop == FLOW_NEEDS_CODE && thread_code_extends(code, &run->code) &&
           !thread_code_equals(code, &run->code);
}

enum chunk_verdict chunk_check(struct chunk *chunk, struct flow_state *state,
                               const struct thread_code *code, const struct flow_settings *settings)
{
    struct run *run = &chunk->run;

    if (!chunk->has_run)
        return ran_before_mmap(run, code) ? CHUNK_UNLUCKY : CHUNK_WRONG;
    if (flow_misguessed_pause(state, run->entry, chunk->state))
        return CHUNK_UNLUCKY;
    if (!thread_code_extends(code, &run->code) || run->settings.wanted != settings->wanted)
        return CHUNK_WRONG;
    return flow_join(state, run->entry, chunk->state, &run->output, settings) ? CHUNK_RIGHT
                                                                              : CHUNK_WRONG;
}
