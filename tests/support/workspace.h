/*
 * A temporary folder, and shell commands that run inside it with nothing from the user's own
 * environment. These are for test programs: a failure of the host ends the process with status 2.
 */
#pragma once

#include "output/text/text.h"

#include <stdbool.h>
#include <stdio.h>

/* Prints one line on stderr and exits with status 2. */
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns the path of a new, empty folder, which workspace_remove() deletes and frees. */
char *workspace_new(void);
void workspace_remove(char *folder);

/* Opens a file under the folder for writing, and makes the folders that lead to it. */
FILE *workspace_create(const char *folder, const char *path);
void workspace_write(const char *folder, const char *path, const void *data, size_t size);

/*
 * Runs bash in the folder, which is also its HOME, and returns its status; 124 if it took too long.
 * With a `tool` (pttool or perf), the command may call `tool ARGUMENTS`, and `script ARGUMENTS` for
 * `tool script -f --symfs . ARGUMENTS`. stdout replaces the contents of `output`; stderr goes to
 * the file ".stderr" in the folder.
 */
int workspace_run(const char *folder, const char *tool, const char *command, struct text *output);
/* Prints what the last command wrote on stderr. */
void workspace_show_errors(const char *folder);

/* Appends the contents of a file. */
void read_whole_file(const char *path, struct text *contents);
bool texts_equal(const struct text *a, const struct text *b);
