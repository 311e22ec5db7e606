#include "cmd/commands.h"

#include <string.h>

#define COMMAND(name) extern const struct command name##_command;
#include "cmd/commands.def"
#undef COMMAND

const struct command *const all_commands[] = {
#define COMMAND(name) &name##_command,
#include "cmd/commands.def" /* NOLINT(readability-duplicate-include) */
    NULL,
};

const struct command *find_command(const char *name)
{
    const struct command *const *command = all_commands;

    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}
