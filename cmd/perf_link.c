#include "cmd/perf_link.h"

#include "cmd/commands.h"
#include "decoder/base/alloc.h"
#include "decoder/base/table.h"
#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Names the real perf, which is otherwise looked for in PATH. */
#define REAL_PERF_VARIABLE "PTTOOL_PERF"
/*
 * A `perf` in PATH may be a script that leads back here. So each hand-over adds a hash of the
 * program and the arguments to this variable, and no hand-over is made twice.
 */
#define TRIED_VARIABLE "PTTOOL_PERF_TRIED"
#define ENTRY_LENGTH 17
#define HAND_OVER_LIMIT 16

bool invoked_as_perf(const char *program_path)
{
    return strcmp(path_last_part(program_path), "perf") == 0;
}

/* Returns only if the path is no program, is pttool, or has had this command line already. */
static void hand_over(char *path, char **argv, const char *tried)
{
    struct stat program;
    char *name = argv[0], *all_tried, entry[ENTRY_LENGTH + 1];
    uint64_t hash;

    if (stat(path, &program) != 0 || !S_ISREG(program.st_mode) ||
        is_same_file(path, "/proc/self/exe"))
        return;
    hash = hash_pair(program.st_dev, program.st_ino);
    for (char **argument = argv + 1; *argument; argument++)
        hash = hash_pair(hash, hash_text(*argument));
    snprintf(entry, sizeof(entry), "%016" PRIx64 ",", hash);
    if (strstr(tried, entry) || strlen(tried) >= HAND_OVER_LIMIT * ENTRY_LENGTH)
        return;
    all_tried = format_string("%s%s", tried, entry);
    setenv(TRIED_VARIABLE, all_tried, true);
    free(all_tried);
    argv[0] = path;
    execv(path, argv);
    argv[0] = name;
}

static char *copy_variable(const char *name)
{
    const char *value = getenv(name);

    return copy_string(value ? value : "");
}

static int run_real_perf(char **argv, const char *command)
{
    char *tried = copy_variable(TRIED_VARIABLE), *named = copy_variable(REAL_PERF_VARIABLE);
    char *search_path = copy_variable("PATH"), *rest = search_path;
    struct failure failure;

    if (*named) {
        hand_over(named, argv, tried);
        fail(&failure, "this 'perf %s' needs the real perf, which " REAL_PERF_VARIABLE "=%s is not",
             command, named);
    } else {
        for (const char *folder; (folder = strsep(&rest, ":"));) {
            char *path = format_string("%s/perf", *folder ? folder : ".");

            hand_over(path, argv, tried);
            free(path);
        }
        fail(&failure,
             "this 'perf %s' needs the real perf, and PATH has none; install it "
             "(linux-perf on Debian), or name it in " REAL_PERF_VARIABLE,
             command);
    }
    free(search_path);
    free(named);
    free(tried);
    return report_failure(&failure);
}

/*
 * Passes the options before the command that pttool knows, and returns the index of what follows.
 */
static int skip_own_options(int argc, char **argv, const char **build_id_directory)
{
    static const char joined[] = "--buildid-dir=";
    int index = 1;

    for (; index < argc; index++) {
        if (strcmp(argv[index], "--buildid-dir") == 0 && index + 1 < argc)
            *build_id_directory = argv[++index];
        else if (starts_with(argv[index], joined))
            *build_id_directory = argv[index] + strlen(joined);
        else if (strcmp(argv[index], "--no-pager") != 0)
            break;
    }
    return index;
}

/* With a directory, argv[-1] must be there to overwrite. */
static int run_stand_in(const struct command *command, int argc, char **argv,
                        const char *build_id_directory)
{
    char *option;
    int status;

    if (!build_id_directory || !command->takes_buildid_dir)
        return run_command(command, argc, argv);
    option = format_string("--buildid-dir=%s", build_id_directory);
    argv[-1] = argv[0];
    argv[0] = option;
    status = run_command(command, argc + 1, argv - 1);
    free(option);
    return status;
}

int perf_link_main(int argc, char **argv)
{
    const char *build_id_directory = NULL;
    int first = skip_own_options(argc, argv, &build_id_directory), count = argc - first;
    const char *word = count ? argv[first] : "help";

    if (count == 1 && (strcmp(word, "--version") == 0 || strcmp(word, "-v") == 0 ||
                       strcmp(word, "version") == 0)) {
        puts("perf version 6.12 (pttool " PTTOOL_VERSION ")");
        return fflush(stdout) == 0 ? STATUS_OK : STATUS_TROUBLE;
    }

    const struct command *command = find_command(word);

    if (command && command->can_stand_in && command->can_stand_in(count, argv + first))
        return run_stand_in(command, count, argv + first, build_id_directory);
    return run_real_perf(argv, word);
}
