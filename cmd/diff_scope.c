/* Which code `diff` compares, and whether any of it ran. */
#include "cmd/diff.h"

#include "synth/diff/capture.h"

static bool same_text(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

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
    if (!same_text(scope->function, saved->function))
        return refuse_choice(baseline, "--function", saved->function, failure);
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
        scope->function = scope->function ? scope->function : saved->function;
    }
    if (baseline->counts_only && request->mode == BY_DEFAULT)
        request->mode = BY_FUNCTION;
    return check_same_choices(request, baseline, failure);
}

bool diff_settle_scope(struct diff_job *job, struct failure *failure)
{
    struct diff_request *request = job->request;
    unsigned baselines = 0;

    request->scope.mangled = request->source.no_demangle;
    for (unsigned side = 0; side < job->side_count; side++)
        if (job->sides[side].run.is_baseline &&
            !adopt_baseline(request, &job->sides[side].run, !baselines++, failure))
            return false;
    if (request->has_threshold && request->mode != BY_FUNCTION)
        return fail(failure, "diff: --threshold goes with --by=function");
    if (request->has_threshold && request->save)
        warn_user("a baseline holds no --threshold: give it when you compare");
    for (unsigned side = 0; side < job->side_count; side++) {
        job->sides[side].run.scope = request->scope;
        job->sides[side].run.counts_only = request->mode == BY_FUNCTION;
        job->sides[side].options.no_demangle = request->scope.mangled;
    }
    return true;
}

static bool shows_something(const struct traced_run *run)
{
    for (size_t index = 0; index < run->counts.count; index++)
        if (run->counts.items[index]->calls || run->counts.items[index]->instructions)
            return true;
    return run->gap != GAP_NONE;
}

bool diff_check_scope_was_met(const struct diff_job *job, struct failure *failure)
{
    const struct diff_side *last = &job->sides[job->side_count - 1];
    const char *function = job->request->scope.function, *unused = NULL, *nearest = NULL;
    bool met = false, uses_libraries = false;

    for (const struct diff_side *side = job->sides; side <= last; side++) {
        met |= shows_something(&side->run);
        unused = side->capture ? atlas_unused_library(capture_atlas(side->capture)) : NULL;
        uses_libraries |= !unused || side->run.gap != GAP_NONE;
        if (function && side->capture && !nearest)
            nearest = atlas_nearest_function(capture_atlas(side->capture), function);
    }
    if (!uses_libraries)
        return fail(failure, "%s: no code ran in a library named '%s'", last->run.name, unused);
    if (met)
        return true;
    if (!function)
        return fail(failure, "%s: none of a program's own code ran; --all compares the rest",
                    last->run.name);
    if (same_text(nearest, function))
        return fail(failure, "%s: '%s' runs none of the program's own code; see --library",
                    last->run.name, function);
    return fail(failure, "%s: no function named '%s' ran%s%s%s", last->run.name, function,
                nearest ? "; did you mean '" : "", nearest ? nearest : "", nearest ? "'?" : "");
}
