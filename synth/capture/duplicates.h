/* Tells apart the functions of one file that have one name, such as static ones. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "decoder/process/location.h"

/* Of one file. Zeroed but for the set, it is empty. */
struct duplicates {
    enum symbol_set set;
    struct table by_name, sources;
    bool is_listed, has_sources;
};

struct duplicate_name {
    uint32_t number; /* how many of the others lie before it, which a rebuild may change */
    /*
     * As much of the path of its source as no other shares, then "#2" and so on if that is not
     * enough. NULL if no other function has its name.
     */
    const char *source;
};

/* For the function at an address of the file. All that is kept goes into the arena. */
struct duplicate_name duplicates_find(struct duplicates *duplicates, const struct map *map,
                                      uint64_t address, struct arena *arena);
void duplicates_free(struct duplicates *duplicates);
