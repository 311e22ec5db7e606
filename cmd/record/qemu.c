#include "cmd/record/qemu.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

typedef VECTOR(char *) string_list;

const char *qemu_name(enum x86_mode mode)
{
    return mode == X86_MODE_64 ? "qemu-x86_64" : "qemu-i386";
}

/* The plugin lies at a fixed place from the program, when built and when installed. */
static char *find_plugin(struct failure *failure)
{
    static const char *const places[] = {"build", "../lib/pttool"};
    char *self = realpath("/proc/self/exe", NULL);
    char *plugin = NULL;

    if (!self) {
        fail(failure, "/proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    *strrchr(self, '/') = '\0';
    for (size_t index = 0; index < COUNT_OF(places) && !plugin; index++) {
        char *candidate = format_string("%s/%s/qemu-plugin.so", self, places[index]);

        plugin = realpath(candidate, NULL);
        free(candidate);
    }
    if (!plugin)
        fail(failure, "qemu-plugin.so is in neither %s/%s nor %s/%s; run make or make install",
             self, places[0], self, places[1]);
    free(self);
    return plugin;
}

/* In QEMU's options, a comma is written twice. */
static char *plugin_option(const char *plugin, int channel_file)
{
    char *escaped = allocate(strlen(plugin) + 1, 2), *end = escaped;

    for (; *plugin; plugin++) {
        *end++ = *plugin;
        if (*plugin == ',')
            *end++ = ',';
    }

    char *option = format_string("file=%s,channel=%d", escaped, channel_file);

    free(escaped);
    return option;
}

static void add_option(string_list *arguments, const char *name, const char *value)
{
    VECTOR_PUSH(*arguments, copy_string(name));
    VECTOR_PUSH(*arguments, copy_string(value));
}

/* LD_PRELOAD and its like are meant for the program's loader, and must not reach QEMU's own. */
static void split_environment(string_list *arguments, string_list *environment)
{
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, "LD_", 3) == 0 && !strchr(*variable, ','))
            add_option(arguments, "-E", *variable);
        else
            VECTOR_PUSH(*environment, *variable);
    }
    VECTOR_PUSH(*environment, NULL);
}

static int spawn(char *const *arguments, char *const *environment, const sigset_t *blocked,
                 pid_t *pid)
{
    posix_spawnattr_t attributes;

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    int error = posix_spawnp(pid, arguments[0], NULL, &attributes, arguments, environment);

    posix_spawnattr_destroy(&attributes);
    return error;
}

bool qemu_start(const struct program *program, int channel_file, const sigset_t *blocked,
                pid_t *pid, struct failure *failure)
{
    char *plugin = find_plugin(failure);
    string_list arguments = {0}, environment = {0};

    if (!plugin)
        return false;
    VECTOR_PUSH(arguments, copy_string(qemu_name(program->mode)));
    VECTOR_PUSH(arguments, copy_string("-plugin"));
    VECTOR_PUSH(arguments, plugin_option(plugin, channel_file));
    /* QEMU runs REP MOVSB a byte at a time, so the C library must not be told that it is fast. */
    if (!getenv("QEMU_CPU"))
        add_option(&arguments, "-cpu", "max,erms=off,fsrm=off");
    split_environment(&arguments, &environment);
    add_option(&arguments, "-0", program->arguments.items[0]);
    add_option(&arguments, "--", program->path);
    for (size_t index = 1; index < program->arguments.count; index++)
        VECTOR_PUSH(arguments, copy_string(program->arguments.items[index]));
    VECTOR_PUSH(arguments, NULL);

    int error = spawn(arguments.items, environment.items, blocked, pid);

    VECTOR_EACH (argument, arguments)
        free(*argument);
    VECTOR_FREE(arguments);
    VECTOR_FREE(environment);
    free(plugin);
    return error == 0 || fail(failure, "cannot run %s (%s); " QEMU_REMEDY, qemu_name(program->mode),
                              strerror(error));
}
