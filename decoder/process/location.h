/* The name at an address, as perf resolves it. Any thread may call these functions. */
#pragma once

#include "decoder/dso/load.h"
#include "decoder/maps/map.h"

struct location {
    const struct map *map;       /* NULL if nothing is mapped there */
    const struct symbol *symbol; /* may be NULL */
    const char *file_name;       /* as perf prints it; NULL without a mapping */
    uint64_t offset;             /* map_offset(), or the address itself without a mapping */
    uint64_t symbol_offset;      /* from the start of the symbol */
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
const struct map *view_find(const struct view *view, uint8_t cpumode, uint64_t address);

const struct symbol *map_symbol(const struct map *map, uint64_t address);
/* Demangled on first use. */
const char *symbol_name(const struct symbol *symbol);

/* Whether the options ask for the file's names to be demangled. */
bool dso_is_demangled(const struct dso *file);

enum symbol_set {
    PERF_SYMBOLS,
    ALL_SYMBOLS, /* also those of MiniDebugInfo and of Go's table, and every PLT entry */
};

/* Its array is by start. Symbols may overlap. */
const struct symbol_tree *dso_symbol_tree(struct dso *file, enum symbol_set set);
/* The array of perf's. */
const struct symbol *dso_symbols(struct dso *file, size_t *count);
