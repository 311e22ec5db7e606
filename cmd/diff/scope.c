/* Which code `diff` compares, and whether any of it ran. */
#include "cmd/diff/job.h"

#include "output/text/text.h"
#include "synth/capture/capture.h"

/* `saved` is the option's value in the baseline: NULL if it was not given, "" for a switch. */
static bool refuse_choice(const struct traced_run *baseline, const char *option, const char *saved,
                          struct failure *failure)
{
    return fail(failure,
                "%s: this baseline was saved %s %s%s%s, and both sides must be the same in that; "
                "to change it, save the baseline again",
                baseline->name, saved ? "with" : "without", option, saved && *saved ? " " : "",
                saved ? saved : "");
}

static bool has_same_functions(const struct run_scope *scope, const struct run_scope *other)
{
    for (size_t index = 0; index < scope->function_count; index++)
        if (!scope_has_function(other, scope->functions[index]))
            return false;
    return scope->function_count == other->function_count;
}

static bool refuse_functions(const struct traced_run *baseline, struct failure *failure)
{
    struct text names = {0};

    for (size_t index = 0; index < baseline->scope.function_count; index++)
        text_printf(&names, "%s%s", index ? " --function " : "", baseline->scope.functions[index]);
    text_char(&names, '\0');
    refuse_choice(baseline, "--function", baseline->scope.function_count ? names.data : NULL,
                  failure);
    text_free(&names);
    return false;
}

static bool check_same_choices(const struct diff_request *request,
                               const struct traced_run *baseline, struct failure *failure)
{
    const struct run_scope *scope = &request->scope, *saved = &baseline->scope;

    if (scope->everything != saved->everything)
        return refuse_choice(baseline, "--all", saved->everything ? "" : NULL, failure);
    if (scope->mangled != saved->mangled)
        return refuse_choice(baseline, "--no-demangle", saved->mangled ? "" : NULL, failure);
    if (!same_text(scope->libraries, saved->libraries))
        return refuse_choice(baseline, "--library", saved->libraries, failure);
    if (!has_same_functions(scope, saved))
        return refuse_functions(baseline, failure);
    return !baseline->counts_only || request->mode != BY_FLOW ||
           fail(failure,
                "%s: this baseline was saved with --by=function, and holds counts but no flow; "
                "leave out --by=flow, or save it again without --by",
                baseline->name);
}

/* What the user leaves open, a baseline decides. The rest must be as it was saved. */
static bool adopt_baseline(struct diff_request *request, const struct traced_run *baseline,
                           bool is_first, struct failure *failure)
{
    struct run_scope *scope = &request->scope;
    const struct run_scope *saved = &baseline->scope;

    if (is_first) {
        scope->everything |= saved->everything;
        scope->mangled |= saved->mangled;
        scope->libraries = scope->libraries ? scope->libraries : saved->libraries;
        scope->comms = scope->comms ? scope->comms : saved->comms;
        if (!scope->function_count) {
            memcpy(scope->functions, saved->functions, sizeof(scope->functions));
            scope->function_count = saved->function_count;
        }
    }
    scope->as_version_1 |= saved->as_version_1;
    if (baseline->counts_only && request->mode == BY_DEFAULT)
        request->mode = BY_FUNCTION;
    return check_same_choices(request, baseline, failure);
}

bool diff_settle_scope(struct diff_job *job, struct failure *failure)
{
    struct diff_request *request = job->request;
    const struct handle_options *given = &request->client.pt->options;
    const struct selection_options *threads = &given->selection;
    unsigned baselines = 0;

    request->scope.mangled = given->code.no_demangle;
    request->scope.comms = threads->comms;
    for (unsigned side = 0; side < job->side_count; side++)
        if (job->sides[side].run.is_baseline &&
            !adopt_baseline(request, &job->sides[side].run, !baselines++, failure))
            return false;
    if (baselines == job->side_count && (threads->comms || threads->pids || threads->tids))
        return fail(failure, "diff: -c, --pid and --tid select among the threads of a recording, "
                             "not of a baseline");
    if (request->has_threshold && request->mode != BY_FUNCTION)
        return fail(failure, "diff: --threshold goes with --by=function");
    if (request->has_threshold && request->save)
        warn_user("a baseline holds no --threshold: give it when you compare");
    for (struct diff_side *side = job->sides; side < job->sides + job->side_count; side++) {
        if (side->run.scope.as_version_1 && request->mode == BY_FUNCTION && !request->save &&
            !request->scope.everything)
            warn_user("%s: this baseline is of version 1, so work in libraries is not compared; "
                      "save it again from a recording",
                      side->run.name);
        side->run.scope = request->scope;
        side->run.counts_only = request->mode == BY_FUNCTION;
        if (request->scope.mangled)
            pttool_set(side->client.pt, "no-demangle", NULL);
        if (request->scope.comms)
            pttool_set(side->client.pt, "comms", request->scope.comms);
    }
    return true;
}

/* A baseline was checked when it was saved, and anything may have run in a gap. */
static bool is_beyond_checking(const struct diff_side *side)
{
    return !side->capture || run_is_inconclusive(&side->run);
}

static bool check_threads_ran(const struct diff_job *job, struct failure *failure)
{
    const struct diff_side *last = &job->sides[job->side_count - 1];
    struct name_list comms = {0};
    bool met = true;

    for (const struct diff_side *side = job->sides; side <= last; side++)
        if (!is_beyond_checking(side) && selection_limits_context(side->client.pt->selection) &&
            !capture_has_thread(side->capture, NULL))
            return fail(failure, "%s: none of the selected threads ran", side->run.name);
    if (job->request->scope.comms)
        met = name_list_parse(&comms, job->request->scope.comms, failure);
    VECTOR_EACH (comm, comms.names) {
        bool has_run = false;

        for (const struct diff_side *side = job->sides; side <= last; side++)
            has_run |= is_beyond_checking(side) || capture_has_thread(side->capture, *comm);
        if (met && !has_run)
            met = fail(failure, "%s: no thread named '%s' ran", last->run.name, *comm);
    }
    name_list_free(&comms);
    return met;
}

static bool check_function_ran(const struct diff_job *job, size_t index, struct failure *failure)
{
    const struct diff_side *last = &job->sides[job->side_count - 1];
    const char *function = job->request->scope.functions[index], *nearest = NULL;

    for (const struct diff_side *side = job->sides; side <= last; side++) {
        if (is_beyond_checking(side) || capture_scope_index(side->capture)->has_run[index])
            return true;
        if (!nearest)
            nearest = scope_index_nearest_function(capture_scope_index(side->capture), function);
    }
    return fail(failure, "%s: no function named '%s' ran%s%s%s", last->run.name, function,
                nearest ? "; did you mean '" : "", nearest ? nearest : "", nearest ? "'?" : "");
}

static bool shows_something(const struct traced_run *run)
{
    if (run_is_inconclusive(run))
        return true;
    if (!run->is_baseline)
        return run_compared(run) > 0;
    VECTOR_EACH (count, run->counts)
        if (!count_is_empty(*count))
            return true;
    return false;
}

bool diff_check_scope_was_met(const struct diff_job *job, struct failure *failure)
{
    const struct diff_side *last = &job->sides[job->side_count - 1];
    const struct run_scope *scope = &job->request->scope;
    const char *unused = NULL;
    bool met = false, uses_libraries = false;

    if (!check_threads_ran(job, failure))
        return false;
    for (const struct diff_side *side = job->sides; side <= last; side++) {
        met |= shows_something(&side->run);
        unused = is_beyond_checking(side)
                     ? NULL
                     : scope_index_unused_library(capture_scope_index(side->capture));
        uses_libraries |= !unused;
    }
    if (!uses_libraries)
        return fail(failure, "%s: no code ran in a library named '%s'", last->run.name, unused);
    for (size_t index = 0; index < scope->function_count; index++)
        if (!check_function_ran(job, index, failure))
            return false;
    if (met)
        return true;
    if (!scope->function_count)
        return fail(failure, "%s: none of a program's own code ran; --all compares the rest",
                    last->run.name);
    return fail(failure, "%s: '%s' runs none of the program's own code; see --library",
                last->run.name, scope->functions[0]);
}
