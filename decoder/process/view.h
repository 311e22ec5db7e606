/*
 * What a thread saw at one moment: its name and its memory. A view never changes, and all that it
 * points to lives as long as the machine, so any thread may use one while later records are
 * applied.
 */
#pragma once

#include <stdint.h>

/* One version of a set of mappings. */
struct maps {
    struct map_node *root;
    /*
     * Versions of one maps_id differ only by mappings added where there were none, so whatever was
     * found at an address in one of them holds in all later ones. Never zero.
     */
    uint32_t id;
};

struct view {
    const struct thread *thread;
    const char *comm;
    struct maps user, kernel;
};

/* The id of the maps that may hold the address, for caches of what was found there. */
static inline uint32_t view_maps_id(const struct view *view, uint64_t address)
{
    return address >> 63 ? view->kernel.id : view->user.id;
}
