/* pttool pack: a recording and all that decoding it needs, in one file. */
#include "cmd/packed_options.h"
#include "decoder/dso/load.h"
#include "decoder/dso/packing.h"
#include "decoder/files/temporary_set.h"
#include "decoder/input/recording.h"
#include "decoder/process/machine.h"
#include "output/pack/writer.h"

#include <errno.h>
#include <unistd.h>

/* A kernel recording maps hundreds of modules. */
#define NAMED_GAP_LIMIT 10

struct pack_options {
    struct source_options source;
    const char *output;
};

extern const struct command pack_command;

static const struct option_spec pack_specs[] = {
    {'o', "output", "FILE", "write the pack to FILE; - is standard output",
     SETS_STRING(struct pack_options, output)},
    {0, "strict", NULL, "exit with status 3 if trace is lost, or a file is missing or wrong",
     SETS_FLAG(struct pack_options, source.strict)},
    {0},
};

/* The recording is read twice, so what comes from a pipe is saved first. */
static bool save_pipe(struct source_options *options, struct temporary_set *saved,
                      struct failure *failure)
{
    const char *input = source_input(options);
    bool is_named = strcmp(input, "-") != 0;
    FILE *from = is_named ? fopen(input, "re") : stdin;
    FILE *to = from ? temporary_set_add(saved, input) : NULL;
    char chunk[BUFSIZ];
    bool done = to;

    for (size_t size; done && (size = fread(chunk, 1, sizeof(chunk), from));)
        done = fwrite(chunk, 1, size, to) == size;
    done = done && !ferror(from);
    if (to && fclose(to) != 0)
        done = false;
    options->input_name = is_named ? input : STANDARD_INPUT;
    *(options->raw.path ? &options->raw.copy : &options->input) = temporary_set_path(saved, input);
    if (!done)
        fail(failure, "%s: cannot copy it to a temporary file: %s", options->input_name,
             strerror(errno));
    if (is_named && from)
        fclose(from);
    return done;
}

static bool check_output(const char *output, const struct source_options *input,
                         struct failure *failure)
{
    if (!output) {
        fail(failure, "pack: needs -o FILE, such as -o trace.ptpack");
        return false;
    }
    if (strcmp(output, "-") == 0)
        return !isatty(STDOUT_FILENO) ||
               fail(failure, "a pack is not for a terminal; name a file with -o");
    if (source_reads(input, output))
        return fail(failure, "%s: the pack would replace its own input", output);
    return true;
}

static bool find_files(struct source *source, struct failure *failure)
{
    const struct record *record;
    enum read_result result;

    while ((result = recording_next(source->recording, &record, failure)) != READ_END) {
        if (result == READ_FAILED)
            return false;
        if (result == READ_RECORD)
            machine_apply(source->machine, record);
    }
    /* A kernel is looked for when one of its threads is first seen. */
    for (size_t index = 0; index < machine_thread_count(source->machine); index++)
        thread_view(machine_thread_at(source->machine, index));
    return true;
}

/* Why the pack cannot supply the file's code, or NULL. */
static const char *gap_in(struct dso *file)
{
    if (!file->is_needed || file->kind == DSO_JIT)
        return NULL;

    const struct code_status *status = dso_code_status(file);

    if (status->state == CODE_WRONG_BUILD_ID)
        return "only another build was found, so not packed";
    if (status->state == CODE_MISSING)
        return status->searched_count ? "not found, so not packed" : NULL;
    if (status->state == CODE_NAMES_ONLY)
        return "its names were found, but not its code";

    struct file_to_pack code = dso_file_to_pack(file, DSO_FILE_CODE);

    return file->kind == DSO_KERNEL || code.path || code.bytes.data
               ? NULL
               : "not an ELF file, so not packed";
}

static size_t report_gaps(struct machine *machine)
{
    size_t count = 0;

    for (size_t index = 0; index < machine_dso_count(machine); index++) {
        struct dso *file = machine_dso_at(machine, index);
        const char *gap = gap_in(file);

        if (gap && count++ < NAMED_GAP_LIMIT)
            warn_user("%s: %s", file->path, gap);
    }
    if (count > NAMED_GAP_LIMIT)
        warn_user("%zu more files lack their code", count - NAMED_GAP_LIMIT);
    return count;
}

static bool write_pack(const char *path, const struct source *source, struct failure *failure)
{
    struct pack_input input = {
        .recording = source->path, .data_files = source->data_files, .machine = source->machine};

    /* Only the parts that have been loaded are known to be in the way. */
    for (size_t index = 0; index < machine_dso_count(source->machine); index++)
        for (enum dso_file part = 0; part < DSO_FILE_COUNT; part++)
            dso_file_to_pack(machine_dso_at(source->machine, index), part);
    if (source->raw)
        packed_options_store(&input.raw_options, source->raw);

    bool done = strcmp(path, "-") == 0 ? pack_write(NULL, &input, failure)
                                       : source_spares_code(source, path, failure) &&
                                             pack_write(path, &input, failure);

    text_free(&input.raw_options);
    return done;
}

static int make_pack(struct pack_options *options)
{
    struct temporary_set saved = {0};
    struct source source = {0};
    struct failure failure;
    bool ready = check_output(options->output, &options->source, &failure);
    int status;

    if (ready && source_is_piped(&options->source))
        ready = save_pipe(&options->source, &saved, &failure);
    if (ready && source_open(&source, &options->source, &failure) &&
        find_files(&source, &failure) && write_pack(options->output, &source, &failure))
        status = source_verdict(&source, report_gaps(source.machine) > 0);
    else
        status = report_failure(&failure);
    source_close(&source);
    temporary_set_free(&saved);
    return status;
}

static int run_pack(int argc, char **argv)
{
    struct pack_options options = {.source.jobs = 1};
    const struct option_group groups[] = {{"Output", pack_specs, &options},
                                          {"Input", input_specs, &options.source},
                                          {"Code and symbols", code_specs, &options.source},
                                          {"Raw trace", raw_trace_specs, &options.source},
                                          {0}};
    struct command_line line = {.command = &pack_command, .groups = groups};
    int status = options_parse(&line, argc, argv) ? make_pack(&options) : line.status;

    source_options_free(&options.source);
    return status;
}

const struct command pack_command = {
    .name = "pack",
    .summary = "put a recording and its binaries in one file",
    .help = "usage: pttool pack [-i FILE] -o PACK\n"
            "\n"
            "  pttool pack -i trace.data -o trace.ptpack    on the machine that recorded\n"
            "  pttool script -i trace.ptpack                on any other\n"
            "  tar tvf trace.ptpack                         what is in it\n",
    .run = run_pack,
};
