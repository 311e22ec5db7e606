/* Tells apart the functions of one file that have one name, such as static ones. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "decoder/process/location.h"

/* Of one file. Zeroed but for the set, it is empty. */
struct twins {
    enum symbol_set set;
    struct table by_name, sources;
    bool is_listed, has_sources;
};

struct twin {
    uint32_t number; /* how many of the others lie before it, which a rebuild may change */
    /*
     * As much of the path of its source as no other shares, then "#2" and so on if that is not
     * enough. NULL if the function has no twin.
     */
    const char *source;
};

/* For the function at an address of the file. All that is kept goes into the arena. */
struct twin twins_find(struct twins *twins, const struct map *map, uint64_t address,
                       struct arena *arena);
void twins_free(struct twins *twins);
