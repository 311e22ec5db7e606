/*
 * The inside of files, and the catalog that owns those of a host and its guests. Only this folder
 * includes it.
 */
#pragma once

#include "decoder/base/table.h"
#include "decoder/dso/options.h"
#include "decoder/dso/parts.h"
#include "decoder/dso/patches.h"
#include "decoder/elf/demangle.h"
#include "decoder/elf/elf_file.h"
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

struct image_file {
    /* These are set before any view can reach the file. */
    struct file_owner *owner;
    uint32_t index;
    enum file_kind kind;
    const char *path, *short_name, *printed_name;
    uint64_t address, size;    /* of a module or a kernel stub */
    struct image_file *whole;  /* of a section of vmlinux: the file that has its code and lines */
    struct build_id mapped_id; /* from an MMAP2 record */
    bool is_listing;           /* a kernel of which there is only a kallsyms */
    bool executable;           /* mapped so at least once; for the machine's thread alone */
    bool given;                /* by the user, as the code of a raw trace */

    pthread_mutex_t lock; /* held to load a part, and to use libelf, libdw or `strings` */
    struct arena strings;
    const char *origins[PART_COUNT]; /* the path that each part was read from */

    /* These never change once `code_loaded` is set. */
    struct code_status status;
    VECTOR(const char *) searched;
    struct elf_file program;
    struct bytes code;
    uint64_t text_offset; /* of a module's .text in its file */
    int core;             /* a descriptor of kcore, which stands in for `code`, or -1 */
    uint64_t core_size;   /* when it was opened; 0 for the kernel's own */
    bool is_32_bit;
    atomic_bool code_loaded;

    /* Nor do these, once `symbols_loaded` is. */
    atomic_bool symbols_loaded;
    bool has_offset_symbols;
    struct elf_file debug; /* a separate file with the symbol table */
    struct symbol_tree symbols;
    uint64_t elf_bias; /* from an offset to an ELF address */

    /* Nor these, once `all_symbols_loaded` is. */
    atomic_bool all_symbols_loaded;
    struct elf_file mini_debug;
    struct symbol_tree all_symbols; /* empty if they are the same as `symbols` */

    struct line_index *lines;
};

struct catalog {
    struct image_options options; /* `symfs` and `build_id_directory` are never NULL */
    atomic_bool same_release;     /* nothing says that another kernel than ours was recorded */
    struct arena strings;         /* for the machine's thread */
    VECTOR(struct image_file *) files;
    struct table files_by_name, recorded_ids;
    struct patches patches;
    struct debuginfod *debuginfod; /* NULL unless the user has named servers */
    struct source_texts *texts;
};

void catalog_init(struct catalog *catalog, const struct image_options *options);
/* The release of the recorded kernel, or NULL if the recording does not say. */
void catalog_note_release(struct catalog *catalog, const char *release);
void catalog_free(struct catalog *catalog);
/* Moves a string from the heap into the catalog. */
const char *catalog_keep(struct catalog *catalog, char *string);

/* A file that no lookup finds. Its three names are the path, or its last part. */
struct image_file *catalog_add(struct file_owner *owner, enum file_kind kind, const char *path);
/* The one file of that kind, path and id, added if need be. `id` may be empty. */
struct image_file *catalog_file(struct file_owner *owner, enum file_kind kind, const char *path,
                                const struct build_id *id);

/* The recording's table of build-ids. An unknown path has an empty one. */
void catalog_note_build_id(struct file_owner *owner, const char *path, const struct build_id *id);
struct build_id catalog_build_id(const struct file_owner *owner, const char *path);

/* Each loads once, and then takes no lock. Symbols load the code's file too. */
void file_load_code(struct image_file *file);
void file_load_symbols(struct image_file *file);
void file_load_all_symbols(struct image_file *file);
/* The file that has the code, if it is ELF and of the build that ran; else NULL. */
const struct elf_file *file_trusted_program(const struct image_file *file);
enum demangling file_demangling(const struct image_file *file);
/* Moves a string from the heap into the file. Needs the lock. */
const char *file_keep(struct image_file *file, char *string);
