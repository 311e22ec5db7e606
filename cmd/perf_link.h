/*
 * pttool under the name `perf`, for the tools that run perf and read its text. What pttool cannot
 * do goes to the real perf, before anything is printed or read.
 */
#pragma once

#include <stdbool.h>

bool invoked_as_perf(const char *program_path);
int perf_link_main(int argc, char **argv);
