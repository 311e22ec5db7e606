/* Picks the subcommand. */
#include "cmd/command.h"

#include <stdio.h>
#include <string.h>

#define COMMAND(name) extern const struct command name##_command;
#include "cmd/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cmd/commands.def"
    NULL,
};

int main(int argc, char **argv)
{
    for (const struct command *const *command = commands; argc > 1 && *command; command++)
        if (strcmp(argv[1], (*command)->name) == 0)
            return (*command)->run(argc - 1, argv + 1);
    fputs("usage: pttool COMMAND [OPTION...]\n", stderr);
    return STATUS_TROUBLE;
}
