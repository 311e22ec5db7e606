/*
 * What a thread saw at one moment: its name and its memory. A view never changes, and all that it
 * points to lives as long as the machine, so any thread may use one while later records are
 * applied.
 */
#pragma once

#include <stdint.h>

/* One version of a set of mappings. */
struct address_space {
    struct mapping_node *root;
    /*
     * Versions of one lineage differ only by mappings added where there were none, so whatever was
     * found at an address in one of them holds in all later ones. Never zero.
     */
    uint32_t lineage;
};

struct view {
    const struct thread *thread;
    const char *comm;
    struct address_space user, kernel;
};
