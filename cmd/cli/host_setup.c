#include "cmd/cli/host_setup.h"

#include "cmd/cli/command.h"
#include "decoder/base/alloc.h"
#include "decoder/base/host.h"
#include "decoder/files/host_file.h"

#include <stdio.h>
#include <unistd.h>

static void print_warning(void *self, const char *message)
{
    (void)self;
    fprintf(stderr, "pttool: warning: %s\n", message);
}

/* A command has nothing to do after that, and its output files have no names yet. */
static void exit_at_once(void *self, const char *message)
{
    (void)self;
    fprintf(stderr, "pttool: %s\n", message);
    _exit(STATUS_TROUBLE);
}

static void exit_for_lack_of_memory(void)
{
    exit_at_once(NULL, "out of memory");
}

/* NULL if the variable is unset or empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

void set_up_host(void)
{
    static struct host host = {.on_warning = print_warning, .on_abandon = exit_at_once};
    const char *cache = variable("PERF_BUILDID_DIR"), *home = variable("HOME");
    const char *servers = variable("DEBUGINFOD_URLS");

    set_out_of_memory_handler(exit_for_lack_of_memory);
    host.temporary_folder = variable("TMPDIR");
    host.build_id_directory = cache ? cache : path_under(home ? home : "", ".debug");
    host.asks_debuginfod = servers && servers[strspn(servers, " \t")];
    host_enter(&host);
}
