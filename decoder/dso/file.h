/*
 * A file that was mapped, or what stands for one: the kernel, the vdso, JIT memory. perf calls it a
 * dso. Its parts load on first use, and any thread may call these functions.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/perf_data/record.h"

#include <stdbool.h>

struct image_file;

enum file_kind {
    FILE_PROGRAM, /* an executable, a library or a raw image */
    FILE_VDSO,
    FILE_JIT,       /* anonymous executable memory, named by /tmp/perf-PID.map */
    FILE_ANONYMOUS, /* other memory with no file behind it */
    FILE_KERNEL,
    FILE_MODULE,
    FILE_KERNEL_STUB, /* an eBPF program or a trampoline, told of by KSYMBOL */
};

enum code_state {
    CODE_FOUND,
    CODE_MISSING,
    CODE_WRONG_BUILD_ID, /* the only file found is another build than the one that ran */
    CODE_NAMES_ONLY,     /* a JIT map or kallsyms gives names, but nothing gives the bytes */
};

struct code_status {
    enum code_state state;
    const char *path;            /* for messages: of the file that was found, or NULL */
    const char *const *searched; /* every path that was tried, in order */
    size_t searched_count;
    struct build_id recorded_id, found_id;
    /* There is nothing to read from at all. perf then reports only the first failure to read. */
    bool unopened;
};

/* Dense, in order of first mention. */
uint32_t file_index(const struct image_file *file);
enum file_kind file_kind(const struct image_file *file);
/* As recorded, such as "/usr/bin/ls". Of a kernel: the vmlinux or kcore that was found. */
const char *file_path(const struct image_file *file);
/* Such as "ls", "[ext4]" or "[JIT] tid 7". */
const char *file_short_name(const struct image_file *file);
/* What perf prints in its dso field, and what it prints there before an offset (dsoff). */
const char *file_printed_name(const struct image_file *file);
const char *file_name_for_offsets(const struct image_file *file);
/* False for kallsyms and kernel stubs, where perf prints no offset. */
bool file_is_object(const struct image_file *file);

/* Whether anything has asked for the code yet. */
bool file_code_was_sought(const struct image_file *file);
const struct code_status *file_code_status(struct image_file *file);
/* Whether to decode the file's code as 64-bit. */
bool file_is_64_bit(struct image_file *file);
/* The whole file that holds the code, read-only; empty if there is none. */
struct bytes file_code_bytes(struct image_file *file);
/*
 * Whether symbols came from ELF or kcore, and so count in file offsets: perf's `adjust_symbols`.
 * Where they did not, perf takes mapping_offset() for the ELF address.
 */
bool file_has_offset_symbols(struct image_file *file);
