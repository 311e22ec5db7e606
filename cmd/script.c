/* pttool script: prints the samples of a recording, as perf script does. */
#include "output/script/script.h"

#include "cmd/cli/selection_note.h"
#include "cmd/cli/stand_in.h"
#include "cmd/dump.h"
#include "cmd/script/request.h"
#include "output/header/header_text.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

extern const struct command script_command;

#define SCRIPT_GROUPS(request)                                                                     \
    {                                                                                              \
        {"Samples", script_sample_specs, request}, {"Text", script_format_specs, request},         \
            SELECTION_GROUP(&(request)->client), {"Other records", script_record_specs, request},  \
            DECODING_GROUPS(&(request)->client), {NULL, script_perf_specs, request}, {0},          \
    }

static struct script_request default_request(void)
{
    return (struct script_request){.client = client_new(), .output = script_defaults()};
}

static void print_header(const struct script_request *request, const struct pttool *pt)
{
    struct text text = {0};

    header_text(&text, pt->recording,
                (struct header_style){.full = request->full_header, .only = request->header_only});
    text_flush(&text, stdout);
    fflush(stdout);
    text_free(&text);
}

/* After `| head`, the trace errors seen so far would only be noise. */
static bool reader_has_left(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};

    return poll(&output, 1, 0) == 1 && (output.revents & POLLERR);
}

/* False where no output is no surprise: few traces have rare events, and filters drop at will. */
static bool expects_samples(const struct script_request *request, const struct pttool *pt)
{
    const struct itrace_options *itrace = &pt->options.session.itrace;

    if (request->output.dlfilter || request->output.graph_functions)
        return false;
    if (itrace->disabled || !session_has_trace(pt->session))
        return !request->output.side_band;
    return itrace->branches || itrace->instructions || itrace->cycles;
}

/* Not an exit status: the shard's shortcut has failed. */
#define START_AGAIN (-1)

/* Leaves out the first `*bytes_written` of the text, and adds to that. */
static int print_samples(const struct script_request *request, struct client *client,
                         uint64_t *bytes_written)
{
    struct pttool *pt = client->pt;
    struct session_options *options = &pt->options.session;
    struct failure failure, output_failure;

    /* perf shows rounds in file order, and so refuses to show them beside a decoded trace. */
    if (request->shows.rounds &&
        (options->itrace.disabled ||
         !recording_features(pt->recording)->sections[FEATURE_AUXTRACE].data))
        recording_leave_unsorted(pt->recording);
    options->shard = request->shard;
    options->shard_count = request->shard_count;
    script_prepare_session(&request->output, options);

    struct script_setup setup = {
        .options = &request->output,
        .itrace = &options->itrace,
        .recording = pt->recording,
        .selection = selection_limits(pt->selection) ? pt->selection : NULL,
        .workers = pt->workers,
        .descriptor = STDOUT_FILENO,
        .bytes_written = bytes_written,
        .more_shards_follow = request->shard + 1 < request->shard_count,
    };
    struct script_output *output = script_output_new(&setup, &failure);

    if (!output)
        return report_failure(&failure);
    if (!request->stable)
        client_mention_emulation(client);

    struct sink sink = script_output_sink(output);
    bool decoded = handle_run(pt, &sink, &failure);
    bool is_empty = script_output_selected_nothing(output);
    bool written = script_output_finish(output, &output_failure);
    int status;

    if (options->chunk_test && session_shortcut(pt->session) == SHORTCUT_TAKEN)
        fputs("pttool: the shard took a shortcut\n", stderr);
    if (written && session_shortcut(pt->session) == SHORTCUT_FAILED) {
        status = START_AGAIN;
    } else if (!written || !decoded) {
        client_hide_progress(client);
        status = report_failure(written ? &failure : &output_failure);
    } else if (reader_has_left() && !client->strict) {
        status = STATUS_OK;
    } else {
        /* A pipe tells of its origin only as it is read. */
        if (!request->stable)
            client_mention_emulation(client);
        status = client_conclude(client);
        /* Another shard may have what this one lacks. */
        if (request->shard_count <= 1) {
            if (!note_unmet_selection(pt) && is_empty && expects_samples(request, pt))
                note_empty_window(pt);
            if (is_empty)
                note_unknown_functions(pt, "--graph-function", request->output.graph_functions);
        }
    }
    return status;
}

static int print_part(const struct script_request *request, struct client *client)
{
    struct pttool *pt = client->pt;
    uint64_t bytes_written = 0;

    pt->options.session.allows_shortcut = !pt->input.raw && !input_is_piped(client_path(client)) &&
                                          !script_carries_state(&request->output);

    int status = print_samples(request, client, &bytes_written);

    if (status != START_AGAIN)
        return status;
    pt->options.session.allows_shortcut = false;
    return handle_reopen(pt, client_path(client)) ? print_samples(request, client, &bytes_written)
                                                  : report_failure(&pt->failure);
}

static int print_input(struct script_request *request)
{
    struct client *client = &request->client;
    struct failure failure;

    if (!script_request_finish(request, &failure))
        return report_failure(&failure);
    if (request->dump)
        return dump_everything(client);
    if (!client_open(client, &failure))
        return report_failure(&failure);
    if (isatty(STDOUT_FILENO))
        client_hide_progress(client);
    if ((request->header || request->header_only) && request->shard == 0)
        print_header(request, client->pt);
    return request->header_only ? client_conclude_unread(client) : print_part(request, client);
}

static int run_script(int argc, char **argv)
{
    struct script_request request = default_request();
    const struct option_group groups[] = SCRIPT_GROUPS(&request);
    struct command_line line = {
        .command = &script_command, .groups = groups, .pt = request.client.pt, .keeps_last = true};

    signal(SIGPIPE, SIG_IGN);

    int status = options_parse(&line, argc, argv) ? print_input(&request) : line.status;

    script_request_free(&request);
    return status;
}

static bool can_stand_in(int argc, char **argv)
{
    struct script_request request = default_request();
    const struct option_group groups[] = SCRIPT_GROUPS(&request);
    struct command_line line = {
        .command = &script_command, .groups = groups, .pt = request.client.pt};
    enum options_verdict verdict = options_judge(&line, argc, argv);
    bool counts_branches = script_chosen_fields(&request.output) & FIELD(BRCNTR);
    bool can_run =
        verdict == OPTIONS_WANT_HELP ||
        (verdict == OPTIONS_ACCEPTED && !counts_branches && input_suits_pttool(&request.client));

    script_request_free(&request);
    return can_run;
}

const struct command script_command = {
    .name = "script",
    .summary = "print what ran, as 'perf script' does",
    .help = "usage: pttool script [-i FILE] [OPTION...]\n"
            "\n"
            "  pttool script --call-ret-trace              calls and returns, indented\n"
            "  pttool script --itrace=be -F +flags,+addr   every branch, and trace errors\n"
            "  pttool script --insn-trace=disasm --time 12.5,12.501\n"
            "  pttool script --itrace=i100usg              a call chain every 100 us\n"
            "  pttool script --stable >path.txt            text to diff or commit\n",
    .run = run_script,
    .can_stand_in = can_stand_in,
    .takes_buildid_dir = true,
};
