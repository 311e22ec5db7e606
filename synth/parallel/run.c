#include "synth/parallel/run.h"

void run_init(struct run *run)
{
    memset(run, 0, sizeof(*run));
    flow_state_init(&run->entry);
}

void run_free(struct run *run)
{
    flow_state_free(&run->entry);
    arena_free(&run->output.details);
    VECTOR_FREE(run->output.marks);
    VECTOR_FREE(run->output.deferred_cycles.carriers);
    VECTOR_FREE(run->output.deferred_cycles.notes);
    free(run->own_steps);
    free(run->own_moments);
    run_init(run);
}

void run_lend_capacity(struct run *run, void *memory, struct run_capacity capacity)
{
    run->capacity = capacity;
    run->output.steps = memory;
    run->output.moments = (void *)(run->output.steps + capacity.steps);
}

void run_set_limits(struct run *run, size_t steps, size_t moments)
{
    struct flow_output *output = &run->output;

    if (steps > run->capacity.steps) {
        free(run->own_steps);
        output->steps = run->own_steps = allocate_buffer(steps * sizeof(*output->steps));
        run->capacity.steps = steps;
    }
    if (moments > run->capacity.moments) {
        free(run->own_moments);
        output->moments = run->own_moments = allocate_buffer(moments * sizeof(*output->moments));
        run->capacity.moments = moments;
    }
    output->step_count = output->moment_count = output->marks.count = 0;
    output->step_limit = steps;
    output->moment_limit = moments;
}

static void decode(struct run *run, struct flow_job *job, struct flow_state *state)
{
    job->settings = &run->settings;
    job->code = &run->code.source;
    run->stop = flow_run(job, state, &run->output);
}

void run_decode(struct run *run, struct flow_job job, struct flow_state *state)
{
    flow_state_copy(&run->entry, state);
    decode(run, &job, state);
}

void run_repeat(struct run *run, struct run *scratch, struct flow_job job, size_t steps,
                size_t moments, struct flow_state *state)
{
    scratch->settings = run->settings;
    scratch->code = run->code;
    run_set_limits(scratch, steps, moments);
    flow_state_copy(state, &run->entry);
    decode(scratch, &job, state);
    run->stop = scratch->stop;
    run->output.step_count = scratch->output.step_count;
    run->output.moment_count = scratch->output.moment_count;
    run->output.step_limit = steps;
    run->output.moment_limit = moments;
    run->output.saw_end = scratch->output.saw_end;
}
