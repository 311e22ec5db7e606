#include "tests/support/workspace.h"

#include "decoder/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT "60"

static const char shell_functions[] = "tool() { \"$TOOL\" \"$@\"; }\n"
                                      "script() { tool script -f --symfs . \"$@\"; }\n";

void give_up(const char *format, ...)
{
    va_list arguments;

    fflush(stdout);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(2);
}

char *workspace_new(void)
{
    const char *parent = getenv("TMPDIR");
    char *folder = format_string("%s/pttool-test.XXXXXX", parent ? parent : "/tmp");

    if (!mkdtemp(folder))
        give_up("%s: %s", folder, strerror(errno));
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void workspace_remove(char *folder)
{
    if (nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0)
        give_up("%s: %s", folder, strerror(errno));
    free(folder);
}

FILE *workspace_create(const char *folder, const char *path)
{
    char *whole = format_string("%s/%s", folder, path);

    for (char *slash = strchr(whole + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(whole, 0777); /* fopen reports what matters */
        *slash = '/';
    }
    FILE *stream = fopen(whole, "w+");

    if (!stream)
        give_up("%s: %s", whole, strerror(errno));
    free(whole);
    return stream;
}

void workspace_write(const char *folder, const char *path, const void *data, size_t size)
{
    FILE *stream = workspace_create(folder, path);

    if ((size && fwrite(data, size, 1, stream) != 1) || fclose(stream) != 0)
        give_up("%s/%s: %s", folder, path, strerror(errno));
}

static void read_to_end(int descriptor, struct text *contents)
{
    enum {
        CHUNK = 1 << 16
    };
    ssize_t size;

    while ((size = read(descriptor, text_reserve(contents, CHUNK), CHUNK)) > 0)
        contents->size += (size_t)size;
    close(descriptor);
}

void read_whole_file(const char *path, struct text *contents)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        give_up("%s: %s", path, strerror(errno));
    read_to_end(descriptor, contents);
}

static pid_t spawn(const char *folder, char **arguments, int output)
{
    posix_spawn_file_actions_t actions;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, ".stderr",
                                     O_WRONLY | O_CREAT | O_TRUNC, 0666);
    int error = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);

    if (error)
        give_up("%s in %s: %s", arguments[0], folder, strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

int workspace_run(const char *folder, const char *tool, const char *command, struct text *output)
{
    const char *path = getenv("PATH");
    char *arguments[] = {
        copy_string("env"),
        copy_string("-i"),
        copy_string("LC_ALL=C"),
        copy_string("TZ=UTC"),
        format_string("PATH=%s", path ? path : "/usr/bin:/bin"),
        format_string("HOME=%s", folder),
        format_string("TOOL=%s", tool ? tool : "false"),
        copy_string("timeout"),
        copy_string(TIME_LIMIT),
        copy_string("bash"),
        copy_string("-euo"),
        copy_string("pipefail"),
        copy_string("-c"),
        format_string("%s%s", shell_functions, command),
        NULL,
    };
    int ends[2], status;

    if (pipe2(ends, O_CLOEXEC) != 0)
        give_up("pipe: %s", strerror(errno));
    pid_t child = spawn(folder, arguments, ends[1]);

    close(ends[1]);
    output->size = 0;
    read_to_end(ends[0], output);
    waitpid(child, &status, 0);
    for (char **argument = arguments; *argument; argument++)
        free(*argument);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void workspace_show_errors(const char *folder)
{
    char *path = format_string("%s/.stderr", folder);
    struct text errors = {0};

    read_whole_file(path, &errors);
    fwrite(errors.data, 1, errors.size, stdout);
    text_free(&errors);
    free(path);
}

bool texts_equal(const struct text *a, const struct text *b)
{
    return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}
