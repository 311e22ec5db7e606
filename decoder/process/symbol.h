/* The name at an address, as perf resolves it. Any thread may call these functions. */
#pragma once

#include "decoder/dso/file.h"
#include "decoder/process/mapping.h"

/* Lives as long as the machine, so its address can key a cache. */
struct symbol {
    uint64_t start, end;              /* as mapping_offset() counts */
    const char *raw_name;             /* as the file spells it; a PLT entry's lacks the "@plt" */
    const char *_Atomic printed_name; /* use symbol_name() */
    struct image_file *file;
    /* The next of the symbols with this start that perf drops. Only their names and kinds count. */
    struct symbol *alias;
    uint8_t binding; /* STB_GLOBAL and so on */
    uint8_t type;    /* STT_FUNC and so on */
    bool is_plt;
    bool is_resolver; /* this or an alias is an ifunc */
    bool is_outdated; /* of a version that is kept for old programs */
};

struct location {
    const struct mapping *mapping; /* NULL if nothing is mapped there */
    const struct symbol *symbol;   /* may be NULL */
    const char *file_name;         /* as perf prints it; NULL without a mapping */
    uint64_t offset;               /* mapping_offset(), or the address itself without a mapping */
    uint64_t symbol_offset;        /* from the start of the symbol */
};

/*
 * Looks in the space that `cpumode` (PERF_RECORD_MISC_USER and so on) selects, as perf does for a
 * sample's ip and for call chains.
 */
struct location view_resolve(const struct view *view, uint8_t cpumode, uint64_t address);
/*
 * The same, but if nothing is mapped there, tries the space that the address itself suggests, as
 * perf does for a branch target and for last branches.
 */
struct location view_resolve_target(const struct view *view, uint8_t cpumode, uint64_t address);
/* Whether the address lies on the kernel's side, as perf judges it. */
bool view_is_kernel_address(const struct view *view, uint64_t address);
/* The mapping alone, which loads no symbols. */
const struct mapping *view_find(const struct view *view, uint8_t cpumode, uint64_t address);

const struct symbol *mapping_symbol(const struct mapping *mapping, uint64_t address);
/* Demangled on first use. */
const char *symbol_name(const struct symbol *symbol);

/* Whether the options ask for the file's names to be demangled. */
bool file_is_demangled(const struct image_file *file);

enum symbol_set {
    PERF_SYMBOLS,
    ALL_SYMBOLS, /* also those of MiniDebugInfo and of Go's table, and every PLT entry */
};

/* Its array is by start. Symbols may overlap. */
const struct symbol_tree *file_symbol_tree(struct image_file *file, enum symbol_set set);
/* The array of perf's. */
const struct symbol *file_symbols(struct image_file *file, size_t *count);
