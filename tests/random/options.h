/* Random command lines for `script`. */
#pragma once

#include "tests/random/machine.h"

/* The shell command that decodes the simulation's recording with these options. Free it. */
char *script_command(const struct plan *plan, const char *options);
/* The `number`-th mix of options for a recording. Free it. */
char *random_options(const struct simulation *simulation, unsigned number);
