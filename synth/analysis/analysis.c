#include "synth/analysis/analysis.h"

#include "decoder/process/thread_watcher.h"
#include "synth/functions/function_index.h"

struct selector {
    const struct analysis *analysis;
    const struct selected_sink *sink;
    bool any_kept;
};

struct itrace_options analysis_itrace(bool with_events)
{
    return (struct itrace_options){
        .given = true,
        .branches = true,
        .errors = true,
        .ptwrites = with_events,
        .power = with_events,
    };
}

static bool keeps_step(const struct analysis *analysis, const struct step *step)
{
    return selection_keeps_time(analysis->selection,
                                session_nanoseconds(analysis->session, step->ticks));
}

static void keep(struct selector *selector, const struct sample_context *context,
                 const struct step *steps, size_t count)
{
    for (size_t index = 0; !selector->any_kept && index < count; index++)
        selector->any_kept = steps[index].kinds & (STEP_BRANCH | STEP_ERROR | STEP_PTWRITE);
    selector->sink->consume(selector->sink->self, context, steps, count);
}

static void select_by_time(struct selector *selector, const struct sample_context *context,
                           const struct step *steps, size_t count)
{
    const struct selected_sink *sink = selector->sink;

    for (size_t first = 0, end; first < count; first = end) {
        bool kept = keeps_step(selector->analysis, &steps[first]);

        for (end = first + 1; end < count; end++)
            if (steps[end].ticks != steps[end - 1].ticks &&
                keeps_step(selector->analysis, &steps[end]) != kept)
                break;
        if (kept)
            keep(selector, context, steps + first, end - first);
        else
            sink->skip(sink->self, context);
    }
}

static bool select_steps(void *self, const struct sample_context *context, const struct step *steps,
                         size_t count)
{
    struct selector *selector = self;
    const struct selection *selection = selector->analysis->selection;

    if (!selection_keeps_context(selection, context))
        selector->sink->skip(selector->sink->self, context);
    else if (selection_limits_time(selection))
        select_by_time(selector, context, steps, count);
    else
        keep(selector, context, steps, count);
    return true;
}

bool analysis_follow_steps(const struct analysis *analysis, const struct selected_sink *sink,
                           struct failure *failure)
{
    struct selector selector = {analysis, sink, false};

    if (!session_run_steps(
            analysis->session,
            &(struct step_sink){&selector, select_steps, sink->functions, sink->wants_readings},
            failure))
        return false;
    if (!session_has_trace(analysis->session))
        return fail(failure, "%s: the recording holds no Intel PT trace", analysis->name);
    if (!selector.any_kept)
        warn_user("%s: no branch was traced, or none is among those selected", analysis->name);
    return true;
}

static void follow_calls(void *model, const struct sample_context *context,
                         const struct step *steps, size_t count)
{
    call_model_follow(model, call_model_stack(model, context), steps, count);
}

static void skip_calls(void *model, const struct sample_context *context)
{
    call_model_skip(model, call_model_stack(model, context));
}

static void note_fork(void *model, const struct thread *parent, const struct thread *child)
{
    call_model_note_fork(model, parent, child);
}

bool analysis_follow_calls(const struct analysis *analysis, struct call_observer observer,
                           struct failure *failure)
{
    struct call_model *model =
        call_model_new(function_index_code_map(analysis->functions), analysis->session, observer);
    struct function_bounds bounds = function_index_bounds(analysis->functions);

    machine_watch_threads(analysis->machine,
                          (struct thread_watcher){.self = model, .started = note_fork});

    bool followed = analysis_follow_steps(
        analysis,
        &(struct selected_sink){model, follow_calls, skip_calls, &bounds, !observer.ignores_time},
        failure);

    machine_watch_threads(analysis->machine, (struct thread_watcher){0});
    call_model_finish(model);
    call_model_free(model);
    return followed;
}

bool analysis_keeps_frame(const struct analysis *analysis, const struct frame *frame)
{
    const struct function *function = frame->function;
    bool mapped = *function->file != '\0';
    struct selection_place place = {
        .address = frame->region.start,
        .dso_short_name = mapped ? function->file_name : NULL,
        .dso_long_name = mapped ? function->file : NULL,
        .function = function,
        .functions = analysis->functions,
    };

    return selection_keeps_place(analysis->selection, &place);
}
