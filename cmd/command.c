#include "cmd/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define COMMAND(name) extern const struct command name##_command;
#include "cmd/commands.def"
#undef COMMAND

const struct command *const all_commands[] = {
#define COMMAND(name) &name##_command,
#include "cmd/commands.def" /* NOLINT(readability-duplicate-include) */
    NULL,
};

int report_failure(const struct failure *failure)
{
    fprintf(stderr, "pttool: %s\n", failure->message);
    return STATUS_TROUBLE;
}

const struct command *find_command(const char *name)
{
    const struct command *const *command = all_commands;

    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}

int run_command(const struct command *command, int argc, char **argv)
{
    int status = command->run(argc, argv);

    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE || status == STATUS_TROUBLE)
        return status;
    fprintf(stderr, "pttool: standard output: %s\n", strerror(errno));
    return STATUS_TROUBLE;
}
