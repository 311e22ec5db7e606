/*
 * The inside of files, and the catalog that owns those of a host and its guests. Only this folder
 * includes it.
 */
#pragma once

#include "decoder/base/table.h"
#include "decoder/dso/options.h"
#include "decoder/dso/packing.h"
#include "decoder/elf/elf_file.h"
#include "decoder/maps/text_pokes.h"
#include "decoder/symbols/demangle.h"
#include "decoder/symbols/symbol_tree.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define HOST_PID (-1)
#define DEFAULT_GUEST_PID 0

/* What a machine's files share. */
struct file_owner {
    struct catalog *catalog;
    int32_t pid;                               /* HOST_PID, or the guest's */
    const char *root;                          /* where a guest's own files are mounted, or "" */
    const struct kernel_image *_Atomic kernel; /* NULL until it has been looked for */
};

struct catalog {
    struct dso_options options; /* `symfs` and `build_id_directory` are never NULL */
    atomic_bool same_release;   /* nothing says that another kernel than ours was recorded */
    struct arena strings;       /* for the machine's thread */
    VECTOR(struct dso *) files;
    struct table files_by_name, recorded_ids;
    struct patches patches;
    struct debuginfod *debuginfod; /* NULL unless the user has named servers */
    struct source_texts *texts;
};

void catalog_init(struct catalog *catalog, const struct dso_options *options);
/* The release of the recorded kernel, or NULL if the recording does not say. */
void catalog_note_release(struct catalog *catalog, const char *release);
void catalog_free(struct catalog *catalog);
/* Moves a string from the heap into the catalog. */
const char *catalog_keep(struct catalog *catalog, char *string);

/* A file that no lookup finds. Its three names are the path, or its last part. */
struct dso *catalog_add(struct file_owner *owner, enum dso_kind kind, const char *path);
/* The one file of that kind, path and id, added if need be. `id` may be empty. */
struct dso *catalog_file(struct file_owner *owner, enum dso_kind kind, const char *path,
                         const struct build_id *id);

/* The recording's table of build-ids. An unknown path has an empty one. */
void catalog_note_build_id(struct file_owner *owner, const char *path, const struct build_id *id);
struct build_id catalog_build_id(const struct file_owner *owner, const char *path);

/* Each loads once, and then takes no lock. Symbols load the code's file too. */
void file_load_code(struct dso *file);
void file_load_symbols(struct dso *file);
void file_load_all_symbols(struct dso *file);
/* The file that has the code, if it is ELF and of the build that ran; else NULL. */
const struct elf_file *file_trusted_program(const struct dso *file);
enum demangling file_demangling(const struct dso *file);
/* Moves a string from the heap into the file. Needs the lock. */
const char *file_keep(struct dso *file, char *string);
