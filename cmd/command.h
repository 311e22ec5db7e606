/* The subcommands, and the exit statuses that they share. */
#pragma once

#include "decoder/base/failure.h"

#define PTTOOL_VERSION "0.1.0"

enum exit_status {
    STATUS_OK = 0,
    STATUS_DIFFERENT = 1,
    STATUS_TROUBLE = 2,    /* bad input or usage, or a failure of the host */
    STATUS_INCOMPLETE = 3, /* trace errors stand in the way of a sure answer */
};

struct command {
    const char *name;
    const char *summary; /* one line */
    const char *help;    /* usage, then examples; --help adds the options */
    /* argv[0] is the command's name. */
    int (*run)(int argc, char **argv);
};

/* Prints the failure on stderr and returns STATUS_TROUBLE. */
int report_failure(const struct failure *failure);

/* Whether stdout is a terminal that shows colour, and the user has not declined it. */
bool output_takes_colour(void);

/* NULL if there is no such command. */
const struct command *find_command(const char *name);
/* All of them, in the order of the help, then NULL. */
extern const struct command *const all_commands[];

/* Runs a command, and makes a failure to write stdout a failure of the command. */
int run_command(const struct command *command, int argc, char **argv);
