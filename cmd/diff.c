/* `pttool diff`: compares two runs, or saves one as a baseline. */
#include "cmd/diff/job.h"

#include "output/diff/result.h"

#include <limits.h>
#include <signal.h>

enum {
    TEXT_ROWS = 10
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

static bool add_function(void *target, const char *value, struct failure *failure)
{
    return scope_add_function(&((struct diff_request *)target)->scope, value) ||
           fail(failure, "too many functions: the limit is %d", SCOPE_FUNCTION_LIMIT);
}

static const struct option_spec diff_specs[] = {
    {0, "by", "flow|function", "the path of each thread (the default), or counts by function",
     CALLS(set_mode)},
    {0, "threshold", "PERCENT", "how far a function's counts may change (0)", CALLS(set_threshold)},
    {0, "function", "NAME", "only what runs under this function; may be repeated",
     CALLS(add_function)},
    {0, "library", "LIST", "these libraries too, such as libz",
     ADDS_TO_LIST(struct diff_request, scope.libraries)},
    {0, "all", NULL, "every library, the loader and the kernel",
     SETS_FLAG(struct diff_request, scope.everything)},
    {'c', "comms", "LIST", "only threads with these names", PASSES_LIST},
    {0, "pid", "LIST", "only these processes, of either side", PASSES_LIST},
    {0, "tid", "LIST", "only these threads, of either side", PASSES_LIST},
    {0, "save", "FILE", "write a baseline of one run", SETS_STRING(struct diff_request, save)},
    {0, "json", NULL, "the result as one JSON object", SETS_FLAG(struct diff_request, json)},
    {'n', "limit", "N", "rows in the table of functions; 0 for all (10)",
     SETS_UNSIGNED(struct diff_request, limit)},
    {0, "top", "N", NULL, SETS_UNSIGNED(struct diff_request, limit)},
    {'f', "force", NULL, "read recordings that belong to another user", PASSES_FLAG},
    {0},
};

/* A raw trace stands in for an operand, and comes after those that are given. */
static bool open_sides(struct diff_job *job, const struct command_line *line,
                       struct failure *failure)
{
    const struct diff_request *request = job->request;
    const struct client *given = &request->client;
    const char *traces[] = {given->earlier_raw_trace, given->raw_trace};
    size_t trace_count = given->earlier_raw_trace ? 2 : given->raw_trace ? 1 : 0;
    size_t count = line->operand_count + trace_count;
    unsigned standard_inputs = 0;

    if (count != (request->save ? 1 : SIDES))
        return fail(failure, request->save ? "diff: --save FILE takes one recording"
                                           : "diff: needs two recordings or baselines, A and B");
    for (size_t index = 0; index < count; index++) {
        bool is_raw = index >= line->operand_count;
        struct client client = {.input = is_raw ? NULL : line->operands[index],
                                .raw_trace = is_raw ? traces[SIDES - count + index] : NULL,
                                .strict = given->strict};

        standard_inputs += strcmp(client_path(&client), "-") == 0;
        if (standard_inputs > 1)
            return fail(failure, "diff: only one side can be standard input");
        client.pt = handle_copy(given->pt, is_raw || !trace_count);
        if (!diff_side_open(&job->sides[job->side_count++], client, failure))
            return false;
    }
    return true;
}

/* Two recordings are decoded side by side, with half of the jobs each. */
static bool decode_sides(struct diff_job *job, struct failure *failure)
{
    unsigned given = job->request->client.pt->options.jobs;
    unsigned jobs = given ? given : available_cores();
    struct diff_side *pending[SIDES];
    unsigned count = 0;

    for (unsigned side = 0; side < job->side_count; side++)
        if (!job->sides[side].run.is_baseline)
            pending[count++] = &job->sides[side];

    unsigned at_once = count > 1 && jobs > 1 ? SIDES : 1;
    struct worker_pool *pool = worker_pool_new(at_once);
    char share[16];

    snprintf(share, sizeof(share), "%u", jobs / at_once);
    for (unsigned index = 0; index < count; index++) {
        pttool_set(pending[index]->client.pt, "jobs", share);
        pending[index]->hides_progress = at_once > 1 && index > 0;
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

static int compare_sides(struct diff_job *job)
{
    static const int statuses[] = {[VERDICT_SAME] = STATUS_OK,
                                   [VERDICT_DIFFERENT] = STATUS_DIFFERENT,
                                   [VERDICT_UNKNOWN] = STATUS_INCOMPLETE};
    const struct diff_request *request = job->request;
    unsigned usual_limit = request->json ? 0 : TEXT_ROWS;
    struct result_style style = {output_takes_colour(),
                                 request->limit == UINT_MAX ? usual_limit : request->limit};
    struct comparison comparison = {.runs = {&job->sides[SIDE_A].run, &job->sides[SIDE_B].run},
                                    .by_function = request->mode == BY_FUNCTION,
                                    .threshold = request->threshold};
    struct text text = {0};
    struct failure failure;
    bool compared = compare_runs(&comparison, &failure);

    if (compared) {
        if (request->json)
            comparison_json(&text, &comparison, style);
        else
            comparison_text(&text, &comparison, style);
        text_flush(&text, stdout);
    }
    text_free(&text);
    comparison_free(&comparison);
    return compared ? statuses[comparison.verdict] : report_failure(&failure);
}

static int run_job(struct diff_job *job, const struct command_line *line)
{
    struct failure failure;
    bool is_strictly_incomplete = false;

    if (!open_sides(job, line, &failure) || !diff_settle_scope(job, &failure) ||
        !decode_sides(job, &failure) || !diff_check_scope_was_met(job, &failure))
        return report_failure(&failure);
    for (struct diff_side *side = job->sides; side < job->sides + job->side_count; side++)
        if (side->client.pt->session)
            is_strictly_incomplete |= client_conclude(&side->client) != STATUS_OK;

    const char *save = job->request->save;
    int status = save ? diff_save_baseline(&job->sides[0], save) : compare_sides(job);

    return is_strictly_incomplete && status != STATUS_TROUBLE ? STATUS_INCOMPLETE : status;
}

extern const struct command diff_command;

static int run_diff(int argc, char **argv)
{
    struct diff_request request = {.client = client_new(), .mode = BY_DEFAULT, .limit = UINT_MAX};
    const struct option_group groups[] = {
        {"Options", diff_specs, &request},
        {NULL, decoding_specs, &request.client},
        {"Code and symbols", code_specs, &request.client},
        {"Raw trace", raw_trace_specs, &request.client},
        {0},
    };
    struct command_line line = {.command = &diff_command,
                                .groups = groups,
                                .pt = request.client.pt,
                                .most_operands = SIDES};
    struct diff_job job = {.request = &request};

    /* The status is the result, even if nobody reads the text. */
    signal(SIGPIPE, SIG_IGN);

    int status = options_parse(&line, argc, argv) ? run_job(&job, &line) : line.status;

    while (job.side_count)
        diff_side_free(&job.sides[--job.side_count]);
    client_close(&request.client);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "find where two runs diverge, or which functions changed",
    .help =
        "usage: pttool diff [OPTION...] A B\n"
        "       pttool diff [OPTION...] --save FILE A\n"
        "\n"
        "  pttool diff good.data bad.data               where they first diverge\n"
        "  pttool diff --save app.baseline perf.data    a baseline to commit\n"
        "  pttool diff --by=function --threshold 5 app.baseline perf.data\n"
        "\n"
        "A and B are recordings, packs or baselines.\n"
        "Status: 0 same, 1 different, 2 trouble, 3 cannot tell because work was not measured.\n",
    .run = run_diff,
};
