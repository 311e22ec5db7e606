/* Opening the files of the machine that decodes, under names that a recording may have chosen. */
#pragma once

#include "decoder/base/bytes.h"

#include <dirent.h>
#include <stdbool.h>

bool is_regular_file(const char *path);
bool is_directory(const char *path);
/* Fails on anything but a regular file, since opening a device or a pipe can block or act. */
int open_regular_file(const char *path);
/* As scandir() gives them, sorted by name. */
int list_folder(const char *path, struct dirent ***entries);

/* A descriptor of an unnamed file that holds the bytes, or -1. */
int open_bytes(struct bytes bytes);

/* `path` under `root`, which may be empty. The caller frees it. */
char *path_under(const char *root, const char *path);
const char *path_last_part(const char *path);
/* `name` in the folder that holds `path`. The caller frees it. */
char *path_beside(const char *path, const char *name);

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
