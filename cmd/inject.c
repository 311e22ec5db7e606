/* pttool inject: writes the samples made from a trace as a perf.data. */
#include "cmd/cli/stand_in.h"
#include "cmd/inject/kernel_copy.h"
#include "decoder/files/host_file.h"
#include "output/inject/injection.h"

#include <unistd.h>

extern const struct command inject_command;

/* What a bare --itrace means to perf inject. */
#define DEFAULT_ITRACE "iybxwpoIe"

struct inject_request {
    struct client client;
    const char *output;
    bool strip;
};

static bool set_itrace(void *target, const char *value, struct failure *failure)
{
    struct pttool *pt = ((struct inject_request *)target)->client.pt;

    return pttool_set(pt, "itrace", value ? value : DEFAULT_ITRACE) ||
           fail(failure, "%s", pttool_error(pt));
}

static const struct option_spec inject_specs[] = {
    {'o', "output", "FILE", "write to FILE; - is a pipe on standard output (-)",
     SETS_STRING(struct inject_request, output)},
    {0, "itrace", "[LETTERS]", "what to make of the trace, as in script (" DEFAULT_ITRACE ")",
     CALLS(set_itrace)},
    {0, "strip", NULL, "leave out recorded samples and context switches",
     SETS_FLAG(struct inject_request, strip)},
    {'b', "build-ids", NULL, NULL, IS_REFUSED},
    {0, "buildid-all", NULL, NULL, IS_REFUSED},
    {'B', "mmap2-buildids", NULL, NULL, IS_REFUSED},
    {0, "mmap2-buildid-all", NULL, NULL, IS_REFUSED},
    {0, "known-build-ids", "LIST", NULL, IS_REFUSED},
    {'s', "sched-stat", NULL, NULL, IS_REFUSED},
    {0, "jit", NULL, NULL, IS_REFUSED},
    {'v', "verbose", NULL, NULL, IS_REFUSED},
    {0, "vm-time-correlation", "[OPTIONS]", NULL, IS_REFUSED},
    {0, "guest-data", "OPTIONS", NULL, IS_REFUSED},
    {0},
};

/* clang-format off */
#define INJECT_GROUPS(request)                                                                     \
    {{"Output", inject_specs, request}, DECODING_GROUPS(&(request)->client), {0}}
/* clang-format on */

static bool write_samples(const struct inject_request *request, FILE *stream,
                          struct failure *failure)
{
    struct pttool *pt = request->client.pt;
    const struct itrace_options *itrace = &pt->options.session.itrace;
    const struct injection_options options = {
        .pipe = stream == stdout || ftello(stream) < 0,
        .strip = request->strip,
        .branch_stack = itrace->last_branch || itrace->add_last_branch,
        .invents_mappings = pt->input.raw != NULL,
    };
    struct injection *injection = injection_new(
        pt->recording, stream, stream == stdout ? "standard output" : request->output, &options);
    struct sink sink = injection_sink(injection);
    struct failure later;
    bool decoded = handle_run(pt, &sink, failure);

    return injection_finish(injection, decoded ? failure : &later) && decoded;
}

/* What is written has no name until all has gone well. */
struct destination {
    atomic_file_list outputs; /* the samples come last */
    bool is_input;
};

static bool open_data_file(struct destination *destination, const char *input, const char *path,
                           struct atomic_options options, struct failure *failure)
{
    struct atomic_file file;

    if (!atomic_file_open_with(&file, path, options, failure))
        return false;
    destination->is_input = input_includes(input, file.path);
    /* Making room for the old file must not cost the input. */
    if (!destination->is_input && file.old_path && input_includes(input, file.old_path)) {
        free(file.old_path);
        file.old_path = NULL;
    }
    VECTOR_PUSH(destination->outputs, file);
    /* data.N.old would be read as more of the recording. */
    return !destination->is_input || !starts_with(path_last_part(file.path), "data.") ||
           !is_directory(input) ||
           fail(failure, "%s: the output would replace part of the recording", path);
}

static bool open_destination(struct destination *destination, const struct inject_request *request,
                             struct failure *failure)
{
    const char *input = client_path(&request->client), *output = request->output;
    bool is_own = input_includes(input, output);
    bool has_kernel = recording_kcore_directory(request->client.pt->recording) != NULL;
    bool is_folder = is_own ? is_directory(output) : has_kernel;
    const struct atomic_options options = {
        .is_private = true, .keeps_old = true, .makes_folders = is_folder};
    char *path = format_string("%s%s", output, is_folder ? "/data" : "");
    bool done = (is_own || !has_kernel ||
                 copy_kernels(input, output, options, &destination->outputs, failure)) &&
                open_data_file(destination, input, path, options, failure);

    free(path);
    return done;
}

static int fill_destination(const struct destination *destination, struct inject_request *request)
{
    const struct pttool *pt = request->client.pt;
    const struct atomic_file *file = &VECTOR_LAST(destination->outputs);
    struct failure failure;

    if (!write_samples(request, file->stream, &failure) ||
        !handle_spares_code(pt, file->path, &failure) ||
        (file->old_path && !handle_spares_code(pt, file->old_path, &failure)))
        return report_failure(&failure);
    /* A second run would otherwise push the only trace out of FILE.old. */
    if (destination->is_input && !session_has_trace(pt->session)) {
        fail(&failure, "%s: the recording holds no Intel PT, so it was left as it is",
             pt->input.name);
        return report_failure(&failure);
    }
    return client_conclude(&request->client);
}

static int write_files(struct inject_request *request)
{
    struct destination destination = {0};
    struct failure failure;
    int status = open_destination(&destination, request, &failure)
                     ? fill_destination(&destination, request)
                     : report_failure(&failure);
    bool spares_input = destination.is_input && status == STATUS_INCOMPLETE;

    if (spares_input)
        warn_user("%s: left as it is, since not all of its trace was decoded",
                  request->client.pt->input.name);
    VECTOR_EACH (file, destination.outputs) {
        if (spares_input || status == STATUS_TROUBLE)
            atomic_file_discard(file);
        else if (!atomic_file_commit(file, &failure))
            status = report_failure(&failure);
    }
    VECTOR_FREE(destination.outputs);
    return status;
}

static int write_pipe(struct inject_request *request)
{
    struct failure failure;
    bool done = isatty(STDOUT_FILENO)
                    ? fail(&failure, "a perf.data is not for a terminal; name a file with -o")
                    : write_samples(request, stdout, &failure);

    return done ? client_conclude(&request->client) : report_failure(&failure);
}

static bool asks_for_samples(const struct pttool *pt)
{
    return pt->options.session.itrace.given;
}

static int inject(struct inject_request *request)
{
    struct pttool *pt = request->client.pt;
    struct failure failure;

    if (!asks_for_samples(pt)) {
        fail(&failure, "inject: needs --itrace, such as --itrace=i100usle");
        return report_failure(&failure);
    }
    if (!client_open(&request->client, &failure))
        return report_failure(&failure);
    pt->options.session.want_side_band = true;
    pt->options.session.stores_samples = true;
    /* A round would promise an order that the new samples break, so all of them go first. */
    recording_ignore_rounds(pt->recording);
    return strcmp(request->output, "-") == 0 ? write_pipe(request) : write_files(request);
}

static int run_inject(int argc, char **argv)
{
    struct inject_request request = {.client = client_new(), .output = "-"};
    const struct option_group groups[] = INJECT_GROUPS(&request);
    struct command_line line = {
        .command = &inject_command, .groups = groups, .pt = request.client.pt};
    int status = options_parse(&line, argc, argv) ? inject(&request) : line.status;

    client_close(&request.client);
    return status;
}

static bool can_stand_in(int argc, char **argv)
{
    struct inject_request request = {.client = client_new()};
    const struct option_group groups[] = INJECT_GROUPS(&request);
    struct command_line line = {
        .command = &inject_command, .groups = groups, .pt = request.client.pt};
    enum options_verdict verdict = options_judge(&line, argc, argv);
    bool can = verdict == OPTIONS_WANT_HELP ||
               (verdict == OPTIONS_ACCEPTED && asks_for_samples(request.client.pt) &&
                input_suits_pttool(&request.client));

    client_close(&request.client);
    return can;
}

const struct command inject_command = {
    .name = "inject",
    .summary = "write the samples made from a trace as a perf.data",
    .help = "usage: pttool inject [-i FILE] -o FILE --itrace[=LETTERS] [--strip]\n"
            "\n"
            "  pttool inject -o samples.data --itrace=i100usle --strip    for AutoFDO\n"
            "  pttool inject -o stacks.data --itrace=i10usg               for perf report\n",
    .run = run_inject,
    .can_stand_in = can_stand_in,
    .takes_buildid_dir = true,
};
