/* The list of subcommands, made from commands.def. */
#pragma once

#include "cmd/cli/command.h"

/* NULL if there is no such command. */
const struct command *find_command(const char *name);
/* All of them, in the order of the help, then NULL. */
extern const struct command *const all_commands[];
