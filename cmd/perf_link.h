/*
 * pttool under the name `perf`, for the tools that run perf and read its text. What pttool cannot
 * do goes to the real perf, before anything is printed or read.
 */
#pragma once

#include "cmd/source.h"

bool invoked_as_perf(const char *program_path);
int perf_link_main(int argc, char **argv);

/*
 * The commands that stand in for perf's, beside `script`. Each test is false if the real perf might
 * do more with the command line; it prints nothing and leaves argv as it is.
 */
extern const struct command inject_command, evlist_command, buildid_list_command;
bool inject_can_run(int argc, char **argv);
bool evlist_can_run(int argc, char **argv);
bool buildid_list_can_run(int argc, char **argv);

/* options_try() on a copy of argv, for a command that takes no operands. */
enum options_verdict options_judge(const struct command *command, const struct option_group *groups,
                                   int argc, char **argv);
/* False if the recording has tracepoints, counts or another kind of trace. Reads no pipe. */
bool input_suits_pttool(const struct source_options *options);
