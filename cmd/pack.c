/* pttool pack: a recording and all that decoding it needs, in one file. */
#include "cmd/cli/client.h"
#include "decoder/dso/load.h"
#include "decoder/dso/packing.h"
#include "decoder/process/machine.h"
#include "output/pack/writer.h"

#include <unistd.h>

/* A kernel recording maps hundreds of modules. */
#define NAMED_GAP_LIMIT 10

struct pack_options {
    struct client client;
    const char *output;
};

extern const struct command pack_command;

static const struct option_spec pack_specs[] = {
    {'o', "output", "FILE", "write the pack to FILE; - is standard output",
     SETS_STRING(struct pack_options, output)},
    {0, "strict", NULL, "exit with status 3 if trace is lost, or a file is missing or wrong",
     SETS_FLAG(struct pack_options, client.strict)},
    {0},
};

static bool check_output(const char *output, const char *input, struct failure *failure)
{
    if (!output) {
        fail(failure, "pack: needs -o FILE, such as -o trace.ptpack");
        return false;
    }
    if (strcmp(output, "-") == 0)
        return !isatty(STDOUT_FILENO) ||
               fail(failure, "a pack is not for a terminal; name a file with -o");
    if (input_includes(input, output))
        return fail(failure, "%s: the pack would replace its own input", output);
    return true;
}

static bool find_files(struct pttool *pt, struct failure *failure)
{
    const struct record *record;
    enum read_result result;

    while ((result = recording_next(pt->recording, &record, failure)) != READ_END) {
        if (result == READ_FAILED)
            return false;
        if (result == READ_RECORD)
            machine_apply(pt->machine, record);
    }
    /* A kernel is looked for when one of its threads is first seen. */
    for (size_t index = 0; index < machine_thread_count(pt->machine); index++)
        thread_view(machine_thread_at(pt->machine, index));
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

static int make_pack(struct client *client, const char *output)
{
    struct pttool *pt = client->pt;
    struct failure failure;

    pt->options.rereads = true;
    pttool_set(pt, "jobs", "1");
    if (!check_output(output, client_path(client), &failure) || !client_open(client, &failure) ||
        !find_files(pt, &failure) || !pack_write(pt, output, &failure))
        return report_failure(&failure);
    return client_verdict(client, report_gaps(pt->machine) > 0);
}

static int run_pack(int argc, char **argv)
{
    struct pack_options options = {.client = client_new()};
    const struct option_group groups[] = {{"Output", pack_specs, &options},
                                          {"Input", input_specs, &options.client},
                                          {"Code and symbols", code_specs, &options.client},
                                          {"Raw trace", raw_trace_specs, &options.client},
                                          {0}};
    struct command_line line = {
        .command = &pack_command, .groups = groups, .pt = options.client.pt};
    int status =
        options_parse(&line, argc, argv) ? make_pack(&options.client, options.output) : line.status;

    client_close(&options.client);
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
