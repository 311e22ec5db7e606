#include "cmd/analysis_run.h"

#include "synth/functions/function_index.h"

bool analysis_run_open(struct analysis_run *run, struct analysis_needs needs,
                       struct failure *failure)
{
    struct source *source = &run->source;

    if (!source_open(source, &run->source_options, failure))
        return false;
    run->selection = source_select(source, &run->selection_options, failure);
    if (!run->selection)
        return false;
    run->session_options = source_session_options(source, run->selection);
    run->session_options.itrace = analysis_itrace(needs.events);
    run->session_options.want_ipc = needs.cycles;
    /* Only the trace of the other CPUs tells that a thread has been away from those selected. */
    run->session_options.decodes_every_cpu = true;
    run->analysis = (struct analysis){
        .name = source->name,
        .session = session_new(source->recording, source->machine, &run->session_options),
        .machine = source->machine,
        .selection = run->selection,
        .functions = function_index_new(ALL_SYMBOLS),
    };
    return true;
}

void analysis_run_reset(struct analysis_run *run)
{
    function_index_free(run->analysis.functions);
    if (run->analysis.session)
        session_free(run->analysis.session);
    selection_free(run->selection);
    source_close(&run->source);
    *run = (struct analysis_run){.source_options = run->source_options,
                                 .selection_options = run->selection_options};
}

void analysis_run_close(struct analysis_run *run)
{
    analysis_run_reset(run);
    source_options_free(&run->source_options);
}
