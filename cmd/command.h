/* The subcommands, and the exit statuses that they share. */
#pragma once

#include "decoder/base/failure.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_DIFFERENT = 1,
    STATUS_TROUBLE = 2,    /* bad input or usage, or a failure of the host */
    STATUS_INCOMPLETE = 3, /* trace errors stand in the way of a sure answer */
};

struct command {
    const char *name;
    const char *summary; /* one line */
    const char *help;    /* usage, examples, then options */
    /* argv[0] is the command's name. */
    int (*run)(int argc, char **argv);
};

/* Prints the failure on stderr and returns STATUS_TROUBLE. */
int report_failure(const struct failure *failure);
