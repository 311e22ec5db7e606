#pragma once

#include "decoder/elf/elf_file.h"
#include "decoder/symbols/symbol_tree.h"

#include <pthread.h>
#include <stdatomic.h>

struct dso;

enum dso_kind {
    DSO_PROGRAM, /* an executable, a library or a raw image */
    DSO_VDSO,
    DSO_JIT,       /* anonymous executable memory, named by /tmp/perf-PID.map */
    DSO_ANONYMOUS, /* other memory with no file behind it */
    DSO_KERNEL,
    DSO_MODULE,
    DSO_KSYMBOL, /* an eBPF program or a trampoline, told of by KSYMBOL */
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

enum dso_file {
    DSO_FILE_CODE,        /* the ELF file that ran */
    DSO_FILE_DEBUG,       /* a separate file with its symbol table */
    DSO_FILE_DWARF,       /* a further one with its DWARF */
    DSO_FILE_SYMBOL_LIST, /* a JIT map or kallsyms */
    DSO_FILE_KCORE,       /* kcore */
    DSO_FILE_MODULES,     /* a guest's list of modules */
    DSO_FILE_COUNT,
};

struct dso {
    /* These are set before any view can reach the file. */
    struct file_owner *owner;
    uint32_t index;
    enum dso_kind kind;
    const char *path, *short_name, *printed_name;
    uint64_t address, size;    /* of a module or a kernel stub */
    struct dso *whole;         /* of a section of vmlinux: the file that has its code and lines */
    struct build_id mapped_id; /* from an MMAP2 record */
    bool is_listing;           /* a kernel of which there is only a kallsyms */
    bool is_needed;            /* mapped so at least once; for the machine's thread alone */
    bool given;                /* by the user, as the code of a raw trace */

    pthread_mutex_t lock; /* held to load a part, and to use libelf, libdw or `strings` */
    struct arena strings;
    const char *origins[DSO_FILE_COUNT]; /* the path that each part was read from */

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
