/* `pttool diff`: compares two runs, or saves one as a baseline. */
#include "cmd/diff_side.h"
#include "cmd/pack/reader.h"
#include "decoder/base/atomic_file.h"
#include "decoder/input/recording.h"
#include "output/diff/baseline.h"
#include "output/diff/result.h"
#include "synth/diff/capture.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEFAULT_TOP = 10
};

enum diff_mode {
    BY_FLOW,
    BY_FUNCTION,
    BY_DEFAULT,
};

struct diff_request {
    struct source_options source;
    struct run_scope scope;
    char *libraries;
    enum diff_mode mode;
    double threshold;
    bool has_threshold, json;
    unsigned top;
    const char *save;
};

struct diff_job {
    struct diff_request *request;
    struct diff_side sides[SIDES];
    unsigned side_count;
};

static bool set_mode(void *target, const char *value, struct failure *failure)
{
    static const char *const modes[] = {"flow", "function", NULL};
    unsigned index;

    if (!option_choice(value, modes, &index, failure))
        return false;
    ((struct diff_request *)target)->mode = (enum diff_mode)index;
    return true;
}

static bool set_threshold(void *target, const char *value, struct failure *failure)
{
    struct diff_request *request = target;
    char *end;

    request->has_threshold = true;
    request->threshold = strtod(value, &end);
    if (end == value || !(request->threshold >= 0 && request->threshold <= 1e12) ||
        end[*end == '%'])
        return fail(failure, "'%s' is not a percentage, such as 5 or 0.5", value);
    return true;
}

static bool add_libraries(void *target, const char *value, struct failure *failure)
{
    struct diff_request *request = target;
    char *earlier = request->libraries;

    (void)failure;
    request->libraries = earlier ? format_string("%s,%s", earlier, value) : copy_string(value);
    request->scope.libraries = request->libraries;
    free(earlier);
    return true;
}

static const struct option_spec diff_specs[] = {
    {0, "by", "flow|function", "the path of each thread (the default), or counts by function",
     CALLS(set_mode)},
    {0, "threshold", "PERCENT", "how far a function's counts may change (0)", CALLS(set_threshold)},
    {0, "function", "NAME", "only what runs under this function",
     SETS_STRING(struct diff_request, scope.function)},
    {0, "library", "LIST", "these libraries too, such as libz", CALLS(add_libraries)},
    {0, "all", NULL, "every library, the loader and the kernel",
     SETS_FLAG(struct diff_request, scope.everything)},
    {0, "save", "FILE", "write a baseline of one run", SETS_STRING(struct diff_request, save)},
    {0, "json", NULL, "the result as one JSON object", SETS_FLAG(struct diff_request, json)},
    {0, "top", "N", "functions to list; 0 for all (10)", SETS_UNSIGNED(struct diff_request, top)},
    {'f', "force", NULL, "read recordings that belong to another user",
     SETS_FLAG(struct diff_request, source.force)},
    {0},
};

/* A raw trace stands in for an operand, and comes after those that are given. */
static bool open_sides(struct diff_job *job, const struct command_line *line,
                       struct failure *failure)
{
    const struct diff_request *request = job->request;
    const struct raw_trace_options *raw = &request->source.raw;
    const char *traces[] = {raw->previous_path, raw->path};
    size_t trace_count = raw->previous_path ? 2 : raw->path ? 1 : 0;
    size_t count = line->operand_count + trace_count;
    unsigned standard_inputs = 0;

    if (count != (request->save ? 1 : SIDES))
        return fail(failure, request->save ? "diff: --save FILE takes one recording"
                                           : "diff: needs two recordings or baselines, A and B");
    for (size_t index = 0; index < count; index++) {
        struct source_options options = request->source;
        bool is_raw = index >= line->operand_count;

        options.input = is_raw ? NULL : line->operands[index];
        if (is_raw)
            options.raw.path = traces[SIDES - count + index];
        else if (trace_count)
            options.raw = (struct raw_trace_options){0};
        options.raw.previous_path = NULL;
        standard_inputs += strcmp(is_raw ? options.raw.path : options.input, "-") == 0;
        if (standard_inputs > 1)
            return fail(failure, "diff: only one side can be standard input");
        if (!diff_side_open(&job->sides[job->side_count++], &options, failure))
            return false;
    }
    return true;
}

static bool same_text(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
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

    const char *option = scope->everything != saved->everything              ? "--all"
                         : scope->mangled != saved->mangled                  ? "--no-demangle"
                         : !same_text(scope->libraries, saved->libraries)    ? "--library"
                         : !same_text(scope->function, saved->function)      ? "--function"
                         : baseline->counts_only && request->mode == BY_FLOW ? "--by"
                                                                             : NULL;

    return !option || fail(failure, "%s: this baseline was saved with another choice of %s",
                           baseline->name, option);
}

static bool settle_scope(struct diff_job *job, struct failure *failure)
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
    for (unsigned side = 0; side < job->side_count; side++) {
        job->sides[side].run.scope = request->scope;
        job->sides[side].run.counts_only = request->mode == BY_FUNCTION;
        job->sides[side].options.no_demangle = request->scope.mangled;
    }
    return true;
}

/* Two recordings are decoded side by side, with half of the jobs each. */
static bool decode_sides(struct diff_job *job, struct failure *failure)
{
    unsigned jobs = job->request->source.jobs ? job->request->source.jobs : available_cores();
    struct diff_side *pending[SIDES];
    unsigned count = 0;

    for (unsigned side = 0; side < job->side_count; side++)
        if (!job->sides[side].run.is_baseline)
            pending[count++] = &job->sides[side];

    unsigned lanes = count > 1 && jobs > 1 ? SIDES : 1;
    struct worker_pool *pool = worker_pool_new(lanes);

    for (unsigned index = 0; index < count; index++) {
        pending[index]->options.jobs = jobs / lanes;
        pending[index]->hides_progress = lanes > 1 && index > 0;
        worker_pool_submit(pool, &pending[index]->task);
    }
    for (unsigned index = 0; index < count; index++)
        worker_pool_wait(pool, &pending[index]->task);
    worker_pool_free(pool);
    for (unsigned index = 0; index < count; index++) {
        if (!pending[index]->decoded) {
            *failure = pending[index]->failure;
            return false;
        }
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

/* A mistyped name must not pass for two runs that are the same. */
static bool check_scope_was_met(const struct diff_job *job, struct failure *failure)
{
    const struct diff_side *last = &job->sides[job->side_count - 1];
    const char *function = job->request->scope.function, *unused = NULL, *nearest = NULL;
    bool met = false, uses_libraries = false;

    for (const struct diff_side *side = job->sides; side <= last; side++) {
        met |= shows_something(&side->run);
        unused = side->capture ? capture_unused_library(side->capture) : NULL;
        uses_libraries |= !unused || side->run.gap != GAP_NONE;
        if (function && side->capture && !nearest)
            nearest = capture_nearest_function(side->capture, function);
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

static bool holds_recording(const char *path)
{
    struct failure ignored;
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;

    struct recording *recording = recording_open(path, true, &ignored);

    if (recording)
        recording_close(recording);
    return recording || is_pack(path);
}

static int save_baseline(struct traced_run *run, const char *path, bool strict)
{
    struct atomic_file file;
    struct failure failure;

    if (run->gap != GAP_NONE) {
        warn_user("%s: trace is missing (%s), so %s", run->name, gap_cause_name(run->gap),
                  strict ? "no baseline was saved" : "no run will be the same as this baseline");
        if (strict)
            return STATUS_INCOMPLETE;
    }
    if (strcmp(path, "-") == 0)
        return baseline_write(run, stdout, &failure) ? STATUS_OK : report_failure(&failure);
    if ((!run->is_baseline && is_same_file(path, run->name)) || holds_recording(path)) {
        fail(&failure, "%s: the baseline would overwrite the recording", path);
        return report_failure(&failure);
    }
    if (!atomic_file_open(&file, path, &failure))
        return report_failure(&failure);
    if (!baseline_write(run, file.stream, &failure)) {
        atomic_file_discard(&file);
        return report_failure(&failure);
    }
    return atomic_file_commit(&file, &failure) ? STATUS_OK : report_failure(&failure);
}

static int compare_sides(struct diff_job *job)
{
    static const int statuses[] = {[VERDICT_SAME] = STATUS_OK,
                                   [VERDICT_DIFFERENT] = STATUS_DIFFERENT,
                                   [VERDICT_UNKNOWN] = STATUS_INCOMPLETE};
    const struct diff_request *request = job->request;
    const char *no_colour = getenv("NO_COLOR");
    struct result_style style = {isatty(STDOUT_FILENO) && !(no_colour && *no_colour), request->top};
    struct comparison comparison = {.runs = {&job->sides[SIDE_A].run, &job->sides[SIDE_B].run},
                                    .by_function = request->mode == BY_FUNCTION,
                                    .threshold = request->threshold};
    struct text text = {0};
    struct failure failure;
    bool compared = compare_runs(&comparison, &failure);

    if (compared) {
        if (request->json)
            comparison_json(&text, &comparison);
        else
            comparison_text(&text, &comparison, style);
        fwrite(text.data, 1, text.size, stdout);
    }
    text_free(&text);
    comparison_free(&comparison);
    return compared ? statuses[comparison.verdict] : report_failure(&failure);
}

static int run_job(struct diff_job *job, const struct command_line *line)
{
    struct failure failure;
    bool is_strictly_incomplete = false;

    if (!open_sides(job, line, &failure) || !settle_scope(job, &failure) ||
        !decode_sides(job, &failure) || !check_scope_was_met(job, &failure))
        return report_failure(&failure);
    for (struct diff_side *side = job->sides; side < job->sides + job->side_count; side++)
        if (side->session)
            is_strictly_incomplete |= source_conclude(&side->source, side->session) != STATUS_OK;

    const char *save = job->request->save;
    int status = save ? save_baseline(&job->sides[0].run, save, job->request->source.strict)
                      : compare_sides(job);

    return is_strictly_incomplete && status != STATUS_TROUBLE ? STATUS_INCOMPLETE : status;
}

extern const struct command diff_command;

static int run_diff(int argc, char **argv)
{
    struct diff_request request = {.mode = BY_DEFAULT, .top = DEFAULT_TOP};
    const struct option_group groups[] = {
        {"Options", diff_specs, &request},
        {NULL, decoding_specs, &request.source},
        {"Code and symbols", code_specs, &request.source},
        {"Raw trace", raw_trace_specs, &request.source},
        {0},
    };
    struct command_line line = {.command = &diff_command, .groups = groups, .most_operands = SIDES};
    struct diff_job job = {.request = &request};

    /* The status is the result, even if nobody reads the text. */
    signal(SIGPIPE, SIG_IGN);

    int status = options_parse(&line, argc, argv) ? run_job(&job, &line) : line.status;

    while (job.side_count)
        diff_side_free(&job.sides[--job.side_count]);
    source_options_free(&request.source);
    free(request.libraries);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "find where two runs part, or which functions changed",
    .help = "usage: pttool diff [OPTION...] A B\n"
            "       pttool diff [OPTION...] --save FILE A\n"
            "\n"
            "  pttool diff good.data bad.data               the first place where they part\n"
            "  pttool diff --save app.baseline perf.data    a baseline to commit\n"
            "  pttool diff --by=function --threshold 5 app.baseline perf.data\n"
            "\n"
            "A and B are recordings, packs or baselines.\n"
            "Status: 0 same, 1 different, 2 trouble, 3 cannot tell because trace was lost.\n",
    .run = run_diff,
};
