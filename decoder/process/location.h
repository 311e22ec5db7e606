/* The map and the symbol at an address in a view, as perf resolves them. Any thread may ask. */
#pragma once

#include "decoder/maps/map.h"
#include "decoder/process/view.h"

struct location {
    const struct map *map;       /* NULL if nothing is mapped there */
    const struct symbol *symbol; /* may be NULL */
    const char *file_name;       /* as perf prints it; NULL without a map */
    uint64_t offset;             /* map_offset(), or the address itself without a map */
    uint64_t symbol_offset;      /* from the start of the symbol */
};

/*
 * Looks in the maps that `cpumode` (PERF_RECORD_MISC_USER and so on) selects, as perf does for a
 * sample's ip and for call chains.
 */
struct location view_resolve(const struct view *view, uint8_t cpumode, uint64_t address);
/*
 * The same, but if nothing is mapped there, the address itself chooses the user's or the kernel's
 * maps. perf does this for a branch target and for last branches.
 */
struct location view_resolve_target(const struct view *view, uint8_t cpumode, uint64_t address);
/* Whether the address lies on the kernel's side, as perf judges it. */
bool view_is_kernel_address(const struct view *view, uint64_t address);
/* Finds only the map, which loads no symbols. */
const struct map *view_find(const struct view *view, uint8_t cpumode, uint64_t address);
