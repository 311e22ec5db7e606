#include "synth/analysis/analysis.h"

#include "decoder/process/threads.h"
#include "synth/frames/inlined_observer.h"
#include "synth/frames/inner_jumps.h"
#include "synth/frames/step_filter.h"
#include "synth/functions/function_index.h"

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

static bool run_session(const struct analysis *analysis, const struct sink *sink,
                        struct failure *failure)
{
    if (!session_run(analysis->session, sink, failure))
        return false;
    if (!session_has_trace(analysis->session))
        return fail(failure, "%s: the recording holds no Intel PT trace", analysis->name);
    /* This is no failure, since a timeline can still show its PTWRITE and power events. */
    if (!session_has_branches(analysis->session))
        warn_user("%s: was recorded with branch=0, so it does not show what ran", analysis->name);
    else if (!session_passed_flow(analysis->session))
        warn_user("%s: no branch was traced, or none is among those selected", analysis->name);
    return true;
}

static bool follow_calls(void *self, struct batch *batch)
{
    struct call_model *model = *(struct call_model **)self;

    VECTOR_EACH (run, batch->runs) {
        struct call_stack *stack = call_model_stack(model, run->common.context);

        if (run->left_out)
            call_model_skip(stack);
        else
            call_model_follow(stack, run->steps, run->count);
    }
    return true;
}

static void note_fork(void *model, const struct thread *parent, const struct thread *child)
{
    call_model_note_fork(model, parent, child);
}

static void note_meant_name(const struct analysis *analysis, const struct suggestion *suggestion)
{
    if (analysis->meant && suggestion->qualified_count == 1)
        *analysis->meant = (struct meant_name){suggestion->typed, suggestion->qualified[0]};
}

bool analysis_fail_unmet(const struct analysis *analysis, struct suggestion *suggestion,
                         struct failure *failure)
{
    const char *typed = suggestion->typed;

    if (suggestion->nearest && strcmp(suggestion->nearest, typed) == 0)
        return fail(failure, "%s: '%s' ran, but not in the selected part", analysis->name, typed);
    note_meant_name(analysis, suggestion);

    const char *remark = suggestion_remark(suggestion, "");

    return fail(failure, "%s: no function named '%s' ran%s%s", analysis->name, typed,
                selection_limits(analysis->selection) ? " in the selected part" : "",
                *remark                             ? remark
                : analysis->frames.inlined          ? ""
                : analysis->frames.is_never_inlined ? ", unless it was inlined"
                                                    : ", unless it was inlined (see --inline)");
}

static bool check_under(const struct analysis *analysis, const struct frame_filter *filter,
                        const struct late_calls *late, struct failure *failure)
{
    const char *under = analysis->frames.under;
    struct suggestion suggestion = suggestion_for(under, strlen(under));

    if (late->has_missed)
        warn_user("%s: cannot be read twice, so a call of '%s' that the trace starts or resumes "
                  "inside counts only from the first return to it",
                  analysis->name, under);
    if (frame_filter_found(filter, &suggestion))
        return true;
    if (!frame_filter_lacks_callers(filter))
        return analysis_fail_unmet(analysis, &suggestion, failure);
    note_meant_name(analysis, &suggestion);
    return fail(failure,
                "%s: the trace starts or resumes inside calls, and neither calls nor returns to "
                "a function named '%s'%s",
                analysis->name, under, suggestion_remark(&suggestion, ""));
}

/* Runs a sink that gives its steps to `*model`, which lasts for the run. */
static bool run_model(const struct analysis *analysis, struct frame_options frames,
                      struct late_calls *late, struct call_observer observer,
                      const struct sink *sink, struct call_model **model, struct failure *failure)
{
    const char *followed = analysis->followed;
    struct inner_jumps *jumps = inner_jumps_ask(analysis->functions, frames.inlined, followed);
    struct inlined_observer *inlined = frames.inlined ? NEW(struct inlined_observer) : NULL;
    struct frame_filter *filter =
        frames.under || (inlined && (followed || !observer.run_inlined))
            ? frame_filter_new(analysis->functions, frames.under, followed, late, observer)
            : NULL;
    struct call_observer outermost =
        filter ? frame_filter_observer(filter, inlined ? &inlined->code : NULL) : observer;

    if (inlined) {
        inlined->code.functions = analysis->functions;
        inlined->code.run_data_size = observer.run_data_size;
        inlined->observer = outermost;
        outermost = inlined_observer_of(inlined);
    }
    *model =
        call_model_new(function_index_code_map(analysis->functions), analysis->session, outermost);
    machine_watch_threads(analysis->machine,
                          (struct thread_watcher){.self = *model, .started = note_fork});

    bool ran = run_session(analysis, sink, failure);

    machine_watch_threads(analysis->machine, (struct thread_watcher){0});
    call_model_finish(*model);
    ran = ran && (!frames.under || check_under(analysis, filter, late, failure));
    if (observer.finish)
        observer.finish(observer.self);
    call_model_free(*model);
    frame_filter_free(filter);
    if (inlined)
        inlined_code_free(&inlined->code);
    free(inlined);
    inner_jumps_free(jumps);
    return ran;
}

bool analysis_follow_steps(const struct analysis *analysis, const struct sink *sink,
                           struct failure *failure)
{
    if (!analysis->frames.under)
        return run_session(analysis, sink, failure);

    struct step_filter filter = {.sink = sink};
    struct sink filtering = *sink;
    struct late_calls late = {.look_ahead = analysis->look_ahead, .self = analysis->owner};

    filtering.self = &filter;
    filtering.consume = step_filter_consume;
    filtering.drain = NULL;

    bool followed =
        run_model(analysis, (struct frame_options){.under = analysis->frames.under}, &late,
                  (struct call_observer){.ignores_time = true}, &filtering, &filter.model, failure);

    late_calls_free(&late);
    return followed;
}

static bool observe_calls(const struct analysis *analysis, struct late_calls *late,
                          struct call_observer observer, struct failure *failure)
{
    struct call_model *model = NULL;

    return run_model(analysis, analysis->frames, late, observer,
                     &(struct sink){.self = &model,
                                    .consume = follow_calls,
                                    .input = SINK_STEPS,
                                    .functions = analysis->functions,
                                    .wants_time_updates = !observer.ignores_time,
                                    .wants_mnt = true},
                     &model, failure);
}

bool analysis_follow_calls(const struct analysis *analysis, struct call_observer observer,
                           struct failure *failure)
{
    struct late_calls late = {.look_ahead = analysis->look_ahead, .self = analysis->owner};
    bool followed = observe_calls(analysis, &late, observer, failure);

    late_calls_free(&late);
    return followed;
}

void analysis_find_late_calls(const struct analysis *analysis, struct late_calls *calls)
{
    struct late_calls found = {0};
    struct failure ignored; /* the pass that asked will fail in the same way */

    observe_calls(analysis, &found, (struct call_observer){.ignores_time = true}, &ignored);
    calls->counts = found.counts;
}

bool analysis_keeps_function(const struct analysis *analysis, const struct function *function,
                             uint64_t address)
{
    bool mapped = *function->file != '\0';
    struct selection_place place = {
        .address = address,
        .dso_short_name = mapped ? function->file_name : NULL,
        .dso_long_name = mapped ? function->file : NULL,
        .function = function,
        .functions = analysis->functions,
    };

    return selection_keeps_place(analysis->selection, &place);
}

bool analysis_keeps_symbol(const struct analysis *analysis, const struct map *map,
                           const struct symbol *symbol)
{
    if (!selection_limits_place(analysis->selection))
        return true;

    uint64_t start = map_address(map, symbol->start);
    struct selection_place place = {start, map->dso->short_name, map->dso->path,
                                    .function = function_index_of(analysis->functions, map, symbol),
                                    .functions = analysis->functions};

    return selection_keeps_place(analysis->selection, &place);
}
