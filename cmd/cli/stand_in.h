/* Helps a command judge whether it can stand in for perf's, under the `perf` link. */
#pragma once

#include "cmd/cli/client.h"

/* options_try() on a copy of argv, for a command that takes no operands. */
enum options_verdict options_judge(struct command_line *line, int argc, char **argv);
/* False if the recording has tracepoints, counts or another kind of trace. Reads no pipe. */
bool input_suits_pttool(const struct client *client);
