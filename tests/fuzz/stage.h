/*
 * For the fuzzers that run whole commands. They start in a folder that holds the files of
 * stage.scenario, replace one of those with the input, and run commands there.
 */
#pragma once

#include "cmd/commands.h"
#include "decoder/base/alloc.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/workspace.h"

#include <string.h>

/* Runs a command line, whose words are separated by spaces, in this process. */
static inline void stage_run(const char *line)
{
    char *words = copy_string(line), *rest = words, *argv[64] = {0};
    int argc = 0;

    while (rest)
        argv[argc++] = strsep(&rest, " ");
    run_command(find_command(argv[0]), argc, argv);
    free(words);
}
