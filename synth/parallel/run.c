#include "synth/parallel/run.h"

void run_free(struct run *run)
{
    flow_state_free(run->entry);
    flow_output_free(&run->output);
    free(run->own_steps);
    free(run->own_time_updates);
    *run = (struct run){0};
}

void run_use_memory(struct run *run, struct step *steps, struct time_update *time_updates,
                    struct run_size capacity)
{
    run->capacity = capacity;
    run->output.steps = steps;
    run->output.time_updates = time_updates;
}

void run_set_limits(struct run *run, struct run_size limits)
{
    struct flow_output *output = &run->output;

    if (limits.steps > run->capacity.steps) {
        free(run->own_steps);
        output->steps = run->own_steps = allocate_buffer(limits.steps * sizeof(struct step));
        run->capacity.steps = limits.steps;
    }
    if (limits.time_updates > run->capacity.time_updates) {
        free(run->own_time_updates);
        output->time_updates = run->own_time_updates =
            allocate_buffer(limits.time_updates * sizeof(struct time_update));
        run->capacity.time_updates = limits.time_updates;
    }
    output->step_count = output->time_update_count = output->special_steps.count = 0;
    output->step_limit = limits.steps;
    output->time_update_limit = limits.time_updates;
}

void run_decode(struct run *run, struct flow_job job, struct flow_state *state)
{
    job.settings = &run->settings;
    job.code = &run->code.source;
    flow_save(&run->entry, state);
    run->stop = flow_run(&job, state, &run->output);
}

void run_cut(struct run *run, struct run *scratch, struct flow_job job, struct run_size limits,
             struct flow_state *state)
{
    job.settings = &run->settings;
    job.code = &run->code.source;
    run_set_limits(scratch, limits);
    flow_restore(state, run->entry);
    run->stop = flow_run(&job, state, &scratch->output);
    run->output.step_count = scratch->output.step_count;
    run->output.time_update_count = scratch->output.time_update_count;
    run->output.step_limit = limits.steps;
    run->output.time_update_limit = limits.time_updates;
    run->output.saw_end = scratch->output.saw_end;
}
