/*
 * Finds the files of a DSO, in perf's order: its code, its symbol table, its DWARF and its source.
 * With a pack, nothing but source is looked for outside it. The searches need the DSO's lock.
 */
#pragma once

#include "decoder/dso/dso.h"

#define DEBUG_ROOT "/usr/lib/debug"
/* In a pack, the names of a guest kernel's files start with this and the guest's pid. */
#define PACKED_GUEST_PREFIX "guest-"

/*
 * Opens `path`, which may be NULL, as the DSO's `program`, and frees the path. Returns whether it
 * is the recorded build. The first file of another build stays open until the right one is found.
 */
bool search_try_program(struct dso *dso, char *path);
/* Tries every place for a program, vdso or module. */
void search_program(struct dso *dso);
void search_jit_map(struct dso *dso);
/* Opens the first separate file that has a symbol table, unless the program's own comes first. */
void search_debug_file(struct dso *dso);
/* Sets `with_dwarf`. Call it after search_debug_file(). */
void search_dwarf(struct dso *dso);
/* Leaves `contents` zeroed if the source file is not found. */
void search_source(const struct dso *dso, const char *path, struct elf_file *contents);

/* The caller frees the results of these three. */

/* The recorded path, under --symfs and --guestmount. */
char *search_recorded_path(const struct dso *dso);
/* Made of letters, digits and "._-", and under 100 bytes long. */
char *dso_name_in_pack(const struct dso *dso, enum dso_file file);
/* Where that member of the options' pack was unpacked. If it is missing, the path opens nothing. */
char *dso_path_in_pack(const struct dso *dso, enum dso_file file);
