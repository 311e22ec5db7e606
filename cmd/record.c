/* `pttool record`: traces a command with perf where there is Intel PT, and under QEMU elsewhere. */
#include "cmd/cli/options.h"
#include "cmd/cli/perf_config.h"
#include "cmd/record/emulation.h"
#include "cmd/record/program.h"
#include "decoder/base/vector.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define PT_PMU_PATH "/sys/bus/event_source/devices/intel_pt"

struct record_options {
    const char *output;
    bool emulate, hardware;
    bool cycles, kernel, snapshot;
    bool dry_run, quiet;
};

static const struct option_spec record_specs[] = {
    {'o', "output", "FILE", "write to FILE (default: perf.data)",
     SETS_STRING(struct record_options, output)},
    {0, "emulate", NULL, "use QEMU even if the processor has Intel PT",
     SETS_FLAG(struct record_options, emulate)},
    {0, "hardware", NULL, "use Intel PT or fail", SETS_FLAG(struct record_options, hardware)},
    {0, "cycles", NULL, "time branches to the cycle; the trace is larger",
     SETS_FLAG(struct record_options, cycles)},
    {'q', "quiet", NULL, "print only warnings", SETS_FLAG(struct record_options, quiet)},
    {0},
};

static const struct option_spec hardware_specs[] = {
    {0, "kernel", NULL, "trace the kernel too, and keep a copy of its code",
     SETS_FLAG(struct record_options, kernel)},
    {0, "snapshot", NULL, "keep only the last of the trace, at SIGUSR2 and at the end",
     SETS_FLAG(struct record_options, snapshot)},
    {0, "dry-run", NULL, "print the perf command, and run nothing",
     SETS_FLAG(struct record_options, dry_run)},
    {0},
};

/* The first option given that emulation cannot honour, or NULL. */
static const char *hardware_option(const struct record_options *options)
{
    return options->kernel     ? "--kernel"
           : options->snapshot ? "--snapshot"
           : options->dry_run  ? "--dry-run"
           : options->hardware ? "--hardware"
                               : NULL;
}

static void print_for_shell(char *const *words)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:";

    for (; *words; words++) {
        const char *quote = **words && !(*words)[strspn(*words, plain)] ? "" : "'";

        fputs(quote, stdout);
        for (const char *letter = *words; *letter; letter++) {
            if (*letter == '\'')
                fputs("'\\''", stdout);
            else
                putchar(*letter);
        }
        printf("%s%c", quote, words[1] ? ' ' : '\n');
    }
}

/* Returns only after a dry run or a failure. */
static bool run_perf(const struct record_options *options, char *const *command,
                     struct failure *failure)
{
    static const char *const events[2][2] = {{"intel_pt//u", "intel_pt/cyc/u"},
                                             {"intel_pt//", "intel_pt/cyc/"}};
    const char *const start[] = {
        "perf",
        "record",
        "-e",
        events[options->kernel][options->cycles],
        options->kernel ? "--kcore" : NULL,
        options->snapshot ? "--snapshot=e" : NULL,
        options->quiet ? "--quiet" : NULL,
        "-o",
        options->output,
        "--",
    };
    VECTOR(char *) words = {0};

    for (size_t index = 0; index < COUNT_OF(start); index++)
        if (start[index])
            VECTOR_PUSH(words, copy_string(start[index]));
    for (; *command; command++)
        VECTOR_PUSH(words, copy_string(*command));
    VECTOR_PUSH(words, NULL);
    if (options->dry_run)
        print_for_shell(words.items);
    else if (execvp(start[0], words.items) != 0)
        fail(failure, "cannot run perf (%s); install it (apt install linux-perf) or use --emulate",
             strerror(errno));
    VECTOR_EACH (word, words)
        free(*word);
    VECTOR_FREE(words);
    return options->dry_run;
}

static bool spares_program(const char *output, const char *name, struct failure *failure)
{
    char *old = format_string("%s.old", output);
    const char *victim = command_runs_file(name, output)                             ? output
                         : access(output, F_OK) == 0 && command_runs_file(name, old) ? old
                                                                                     : NULL;
    bool spares = !victim || fail(failure, "%s: the recording would replace the program", victim);

    free(old);
    return spares;
}

static bool record(const struct record_options *options, char *const *command, int *status,
                   struct failure *failure)
{
    const char *demand = hardware_option(options);
    bool has_pt = access(PT_PMU_PATH, F_OK) == 0;

    if (!*options->output || strcmp(options->output, "-") == 0)
        return fail(failure, "-o needs the name of a file: standard output is the command's");
    if (!spares_program(options->output, command[0], failure))
        return false;
    if (demand && options->emulate)
        return fail(failure, "%s cannot be used with --emulate", demand);
    if (options->dry_run || (has_pt && !options->emulate))
        return run_perf(options, command, failure);
    if (demand)
        return fail(failure, "%s needs Intel PT, and there is no " PT_PMU_PATH, demand);

    struct perf_config config = perf_config_load();
    const struct emulation emulation = {
        .output = options->output,
        .command = command,
        .recorder = "pttool " PTTOOL_VERSION,
        .build_id_directory = config.buildid_dir,
        .cycle_accurate = options->cycles,
        .quiet = options->quiet,
    };
    bool recorded = record_emulated(&emulation, status, failure);

    perf_config_free(&config);
    return recorded;
}

static int run_record(int argc, char **argv);

const struct command record_command = {
    .name = "record",
    .summary = "trace a command, with Intel PT or under emulation",
    .help = "usage: pttool record [OPTION...] [--] COMMAND [ARGUMENT...]\n"
            "\n"
            "  pttool record -- ./program input.txt         write perf.data\n"
            "  pttool record --cycles -o a.data -- ./app    time each branch\n"
            "  pttool record --emulate -- ./tests           the same way on every machine\n"
            "\n"
            "Without Intel PT the command runs under QEMU: its flow is exact, and time is\n"
            "modelled. Standard input, output and the exit status are the command's.\n",
    .run = run_record,
};

static int run_record(int argc, char **argv)
{
    struct record_options options = {.output = "perf.data"};
    const struct option_group groups[] = {
        {"Options", record_specs, &options},
        {"With Intel PT only", hardware_specs, &options},
        {0},
    };
    struct command_line line = {
        .command = &record_command,
        .groups = groups,
        .least_operands = 1,
        .most_operands = SIZE_MAX,
        .operand_ends_options = true,
    };
    struct failure failure;
    int status = STATUS_OK;

    if (!options_parse(&line, argc, argv))
        return line.status;
    return record(&options, line.operands, &status, &failure) ? status : report_failure(&failure);
}
