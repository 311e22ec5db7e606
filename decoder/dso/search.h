/* Where a file's code and symbols are looked for, and in what order. These need the file's lock. */
#pragma once

#include "decoder/dso/dsos.h"

#define DEBUG_ROOT "/usr/lib/debug"

/*
 * Takes the ELF file at `path`, which it frees, as the file's program if it is the recorded build,
 * and says whether it did. The first other file is kept until a better one turns up.
 */
bool search_try_program(struct dso *file, char *path);
/* Tries every place for a program, vdso or module. */
void search_program(struct dso *file);
/* Opens the first separate file that has a symbol table, unless the program's own comes first. */
void search_debug_file(struct dso *file);

/* The build that ran, as far as anything says. */
const struct build_id *search_wanted_id(const struct dso *file);
/* Opens `path`, which it frees, if it is an ELF file of that build. The path may be NULL. */
bool search_open_companion(const struct dso *file, char *path, struct elf_file *companion);
/* Where the file would be if nothing had been moved. The caller frees these three. */
char *search_recorded_path(const struct dso *file);
/* The link to an entry of perf's build-id cache. */
char *search_cache_link(const struct catalog *catalog, const struct build_id *id);
/* A file of that entry, or NULL for an empty id. */
char *search_cache_path(const struct catalog *catalog, const struct build_id *id, const char *leaf);
