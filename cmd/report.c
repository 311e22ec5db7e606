/* pttool report: where the instructions and the time went. */
#include "output/report/report.h"

#include "cmd/cli/client.h"
#include "cmd/cli/selection_note.h"
#include "decoder/base/suggest.h"
#include "synth/functions/function_names.h"
#include "synth/functions/name_match.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    TERMINAL_ROWS = 25,
    USUAL_WIDTH = 80,
};

extern const struct command report_command;

struct report_request {
    const char *function;
    unsigned sort;
    unsigned limit; /* UINT_MAX until it is given */
    bool json;
};

static bool set_sort(void *target, const char *value, struct failure *failure)
{
    struct report_request *request = target;

    request->sort = 0;
    return !value || option_choice(value, report_sort_keys, &request->sort, failure);
}

static const struct option_spec report_specs[] = {
    {0, "function", "NAME", "show its latency, callers, callees and slowest calls",
     SETS_STRING(struct report_request, function)},
    {'s', "sort", "KEY", "sort by this (default: self, in instructions)",
     CALLS_WITH_ONE_OF(report_sort_keys, set_sort)},
    {'n', "limit", "N", "rows in a table; 0 for all (default: 25 on a terminal, else all)",
     SETS_UNSIGNED(struct report_request, limit)},
    {0, "top", "N", NULL, SETS_UNSIGNED(struct report_request, limit)},
    {0, "json", NULL, "print one JSON object", SETS_FLAG(struct report_request, json)},
    {0},
};

static void fit_to_terminal(struct report *report)
{
    struct winsize size = {0};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    report->width = size.ws_col ? size.ws_col : USUAL_WIDTH;
    report->limit = TERMINAL_ROWS;
    report->colour = output_takes_colour();
}

static bool check_detail(const struct profile *profile, const char *recording,
                         struct failure *failure)
{
    const char *wanted = profile->detail->name;
    struct suggestion suggestion = suggestion_for(wanted, strlen(wanted));

    VECTOR_EACH (function, profile->functions) {
        if (!*function || !(*function)->selected)
            continue;
        if ((*function)->is_detailed)
            return true;
        suggestion_consider_name(&suggestion, (*function)->function->name);
    }
    return fail(failure, "%s: no function named '%s' ran%s", recording, wanted,
                suggestion.nearest ? suggestion_remark(&suggestion, "")
                                   : ", unless it was inlined or not selected");
}

static void print_report(const struct report_request *request, const struct pttool *pt,
                         const struct profile *profile)
{
    struct report report = {
        .profile = profile,
        .recording = pt->input.name,
        .emulated = recording_features(pt->recording)->emulated,
        .gaps = recording_gaps(pt->recording),
        .sort = request->sort,
    };
    struct text text = {0};

    if (!request->json && isatty(STDOUT_FILENO))
        fit_to_terminal(&report);
    if (request->limit != UINT_MAX)
        report.limit = request->limit;
    (request->json ? report_json : report_text)(&text, &report);
    text_flush(&text, stdout);
    text_free(&text);
}

static bool only_resolver_ran(const struct profile *profile)
{
    bool has_run = false;

    VECTOR_EACH (function, profile->functions) {
        if (!*function || !(*function)->selected)
            continue;
        if ((*function)->is_detailed)
            return false;
        has_run |= function_resolves(profile->analysis->functions, (*function)->function,
                                     profile->detail->name);
    }
    return has_run;
}

static int make_report(const struct report_request *request, struct client *client);

/* The name of an IFUNC means its resolver only if no target ran, which takes a pass to learn. */
static int report_on_resolver(struct report_request request, struct client *client)
{
    char *name = format_string("%s" RESOLVER_SUFFIX, request.function);
    struct pttool *again = handle_copy(client->pt, true);

    request.function = name;
    client_close(client);
    client->pt = again;

    int status = make_report(&request, client);

    free(name);
    return status;
}

static int make_report(const struct report_request *request, struct client *client)
{
    struct failure failure;

    if (!client_open(client, &failure))
        return report_failure(&failure);

    struct analysis *analysis =
        handle_analysis(client->pt, (struct analysis_needs){.cycles = true});
    struct profile *profile = profile_new(analysis, request->function);
    bool gathered = profile_gather(profile, &failure);

    if (gathered && profile->detail && !input_is_piped(client_path(client)) &&
        only_resolver_ran(profile)) {
        profile_free(profile);
        return report_on_resolver(*request, client);
    }

    int status = client_conclude(client);

    note_unmet_selection(client->pt);
    if (gathered && (!profile->detail || check_detail(profile, analysis->name, &failure))) {
        client_mention_emulation(client);
        print_report(request, client->pt, profile);
    } else {
        status = report_failure(&failure);
    }
    profile_free(profile);
    return status;
}

static int run_report(int argc, char **argv)
{
    struct report_request request = {.limit = UINT_MAX};
    struct client client = client_new();
    const struct option_group groups[] = {{"Report", report_specs, &request},
                                          SELECTION_GROUP(&client),
                                          DECODING_GROUPS(&client),
                                          {0}};
    struct command_line line = {.command = &report_command, .groups = groups, .pt = client.pt};
    int status = options_parse(&line, argc, argv) ? make_report(&request, &client) : line.status;

    client_close(&client);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "show calls, instructions and time by function",
    .help = "usage: pttool report [-i FILE] [OPTION...]\n"
            "\n"
            "  pttool report                      functions, by instructions run\n"
            "  pttool report --sort total-time    those that took longest, callees included\n"
            "  pttool report --function lookup    its latency, and its slowest calls\n"
            "  pttool report --time 12.5,12.501   what ran in that millisecond\n",
    .run = run_report,
};
