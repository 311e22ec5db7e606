/* pttool inject: writes the samples made from a trace as a perf.data. */
#include "cmd/cli/stand_in.h"
#include "cmd/inject/kernel_copy.h"
#include "decoder/files/host_file.h"
#include "decoder/input/recording.h"
#include "output/inject/injection.h"

#include <unistd.h>

extern const struct command inject_command;

/* What a bare --itrace means to perf inject. */
#define DEFAULT_ITRACE "iybxwpoIe"

struct inject_request {
    struct source_options source;
    struct itrace_options itrace;
    const char *output;
    bool strip;
};

static bool set_itrace(void *target, const char *value, struct failure *failure)
{
    return itrace_parse(&((struct inject_request *)target)->itrace, value ? value : DEFAULT_ITRACE,
                        failure);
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
    {{"Output", inject_specs, request}, SOURCE_GROUPS(&(request)->source), {0}}
/* clang-format on */

static bool write_samples(const struct inject_request *request, struct source *source,
                          struct session *session, FILE *stream, struct failure *failure)
{
    const struct injection_options options = {
        .pipe = stream == stdout || ftello(stream) < 0,
        .strip = request->strip,
        .branch_stack = request->itrace.last_branch || request->itrace.add_last_branch,
        .invents_mappings = source->raw != NULL,
    };
    struct injection *injection =
        injection_new(source->recording, stream,
                      stream == stdout ? "standard output" : request->output, &options);
    struct sink sink = injection_sink(injection);
    struct failure later;
    bool decoded = session_run(session, &sink, failure);

    return injection_finish(injection, decoded ? failure : &later) && decoded;
}

/* What is written has no name until all has gone well. */
struct destination {
    draft_list drafts; /* the samples come last */
    bool is_input;
};

static bool open_data_file(struct destination *destination, const struct source_options *input,
                           const char *path, struct atomic_options options, struct failure *failure)
{
    struct atomic_file file;

    if (!atomic_file_open_with(&file, path, options, failure))
        return false;
    destination->is_input = source_reads(input, file.path);
    /* Making room for the old file must not cost the input. */
    if (!destination->is_input && file.old_path && source_reads(input, file.old_path)) {
        free(file.old_path);
        file.old_path = NULL;
    }
    VECTOR_PUSH(destination->drafts, file);
    /* data.N.old would be read as more of the recording. */
    return !destination->is_input || !starts_with(path_last_part(file.path), "data.") ||
           !is_directory(source_input(input)) ||
           fail(failure, "%s: the output would replace part of the recording", path);
}

static bool open_destination(struct destination *destination, const struct inject_request *request,
                             const struct source *source, struct failure *failure)
{
    const char *input = source_input(&request->source), *output = request->output;
    bool is_own = source_reads(&request->source, output);
    bool has_kernel = recording_kcore_directory(source->recording) != NULL;
    bool is_folder = is_own ? is_directory(output) : has_kernel;
    const struct atomic_options options = {
        .is_private = true, .keeps_old = true, .makes_folders = is_folder};
    char *path = format_string("%s%s", output, is_folder ? "/data" : "");
    bool done = (is_own || !has_kernel ||
                 copy_kernels(input, output, options, &destination->drafts, failure)) &&
                open_data_file(destination, &request->source, path, options, failure);

    free(path);
    return done;
}

static int fill_destination(const struct destination *destination,
                            const struct inject_request *request, struct source *source,
                            struct session *session)
{
    const struct atomic_file *file = &VECTOR_LAST(destination->drafts);
    struct failure failure;

    if (!write_samples(request, source, session, file->stream, &failure) ||
        !source_spares_code(source, file->path, &failure) ||
        (file->old_path && !source_spares_code(source, file->old_path, &failure)))
        return report_failure(&failure);
    /* A second run would otherwise push the only trace out of FILE.old. */
    if (destination->is_input && !session_has_trace(session)) {
        fail(&failure, "%s: the recording holds no Intel PT, so it was left as it is",
             source->name);
        return report_failure(&failure);
    }
    return source_conclude(source, session);
}

static int write_files(const struct inject_request *request, struct source *source,
                       struct session *session)
{
    struct destination destination = {0};
    struct failure failure;
    int status = open_destination(&destination, request, source, &failure)
                     ? fill_destination(&destination, request, source, session)
                     : report_failure(&failure);
    bool spares_input = destination.is_input && status == STATUS_INCOMPLETE;

    if (spares_input)
        warn_user("%s: left as it is, since not all of its trace was decoded", source->name);
    VECTOR_EACH (draft, destination.drafts) {
        if (spares_input || status == STATUS_TROUBLE)
            atomic_file_discard(draft);
        else if (!atomic_file_commit(draft, &failure))
            status = report_failure(&failure);
    }
    VECTOR_FREE(destination.drafts);
    return status;
}

static int write_pipe(const struct inject_request *request, struct source *source,
                      struct session *session)
{
    struct failure failure;
    bool done = isatty(STDOUT_FILENO)
                    ? fail(&failure, "a perf.data is not for a terminal; name a file with -o")
                    : write_samples(request, source, session, stdout, &failure);

    return done ? source_conclude(source, session) : report_failure(&failure);
}

static int inject(const struct inject_request *request, struct source *source)
{
    struct session_options options = source_session_options(source, NULL);
    struct session *session;
    int status;

    options.itrace = request->itrace;
    options.want_side_band = true;
    options.stores_samples = true;
    /* A round would promise an order that the new samples break, so all of them go first. */
    recording_ignore_rounds(source->recording);
    session = session_new(source->recording, source->machine, &options);
    status = strcmp(request->output, "-") == 0 ? write_pipe(request, source, session)
                                               : write_files(request, source, session);
    session_free(session);
    return status;
}

static int run_inject(int argc, char **argv)
{
    struct inject_request request = {.output = "-"};
    const struct option_group groups[] = INJECT_GROUPS(&request);
    struct command_line line = {.command = &inject_command, .groups = groups};
    struct source source = {0};
    struct failure failure;
    int status;

    if (!options_parse(&line, argc, argv)) {
        status = line.status;
    } else if (!request.itrace.given || request.itrace.disabled) {
        fail(&failure, "inject: needs --itrace, such as --itrace=i100usle");
        status = report_failure(&failure);
    } else {
        status = source_open(&source, &request.source, &failure) ? inject(&request, &source)
                                                                 : report_failure(&failure);
    }
    source_close(&source);
    source_options_free(&request.source);
    return status;
}

static bool can_stand_in(int argc, char **argv)
{
    struct inject_request request = {0};
    const struct option_group groups[] = INJECT_GROUPS(&request);
    enum options_verdict verdict = options_judge(&inject_command, groups, argc, argv);
    bool can = verdict == OPTIONS_WANT_HELP ||
               (verdict == OPTIONS_ACCEPTED && request.itrace.given && !request.itrace.disabled &&
                input_suits_pttool(&request.source));

    source_options_free(&request.source);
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
