#include "synth/parallel/run.h"

void run_free(struct run *run)
{
    flow_state_free(run->entry);
    flow_output_free(&run->output);
    free(run->own_steps);
    free(run->own_time_updates);
    *run = (struct run){0};
}

void run_lend_capacity(struct run *run, void *memory, struct run_capacity capacity)
{
    run->capacity = capacity;
    run->output.steps = memory;
    run->output.time_updates = (void *)(run->output.steps + capacity.steps);
}

void run_set_limits(struct run *run, size_t steps, size_t time_updates)
{
    struct flow_output *output = &run->output;

    if (steps > run->capacity.steps) {
        free(run->own_steps);
        output->steps = run->own_steps = allocate_buffer(steps * sizeof(*output->steps));
        run->capacity.steps = steps;
    }
    if (time_updates > run->capacity.time_updates) {
        free(run->own_time_updates);
        output->time_updates = run->own_time_updates =
            allocate_buffer(time_updates * sizeof(*output->time_updates));
        run->capacity.time_updates = time_updates;
    }
    output->step_count = output->time_update_count = output->special_steps.count = 0;
    output->step_limit = steps;
    output->time_update_limit = time_updates;
}

static void decode(struct run *run, struct flow_job *job, struct flow_state *state)
{
    job->settings = &run->settings;
    job->code = &run->code.source;
    run->stop = flow_run(job, state, &run->output);
}

void run_decode(struct run *run, struct flow_job job, struct flow_state *state)
{
    flow_save(&run->entry, state);
    decode(run, &job, state);
}

void run_repeat(struct run *run, struct run *scratch, struct flow_job job, size_t steps,
                size_t time_updates, struct flow_state *state)
{
    scratch->settings = run->settings;
    scratch->code = run->code;
    run_set_limits(scratch, steps, time_updates);
    flow_restore(state, run->entry);
    decode(scratch, &job, state);
    run->stop = scratch->stop;
    run->output.step_count = scratch->output.step_count;
    run->output.time_update_count = scratch->output.time_update_count;
    run->output.step_limit = steps;
    run->output.time_update_limit = time_updates;
    run->output.saw_end = scratch->output.saw_end;
}
