/* What a file was loaded from, for packing it, and what those parts are called in a pack. */
#pragma once

#include "decoder/dso/file.h"

enum file_part {
    PART_CODE,    /* the ELF file that ran */
    PART_DEBUG,   /* a separate file with its symbol table */
    PART_LINES,   /* a further one with its DWARF */
    PART_NAMES,   /* a JIT map or kallsyms */
    PART_CORE,    /* kcore */
    PART_MODULES, /* a guest's list of modules */
    PART_COUNT,
};

/* One of the two is set, or neither if the file has no such part. */
struct part_origin {
    const char *path;
    struct bytes bytes;
};

/* Whether decoding can call for it: it was mapped for execution, and nothing stands in for it. */
bool file_is_needed(const struct image_file *file);
/* Loads what it has to. A file that is not needed has no parts, and another build is none. */
struct part_origin file_part_origin(struct image_file *file, enum file_part part);
/* Whether a part that has been loaded came from this path, or the file ran from it. */
bool file_was_read_from(const struct image_file *file, const char *path);
/* Made of letters, digits and "._-", and under 100 bytes long. The caller frees it. */
char *file_part_name(const struct image_file *file, enum file_part part);
/* Opens the part in the options' `pack`, or nothing if that lacks it. The caller frees it. */
char *file_part_path(const struct image_file *file, enum file_part part);

/* The kernel of a guest has parts that begin so, followed by the guest's pid. */
#define GUEST_PART_PREFIX "guest-"
