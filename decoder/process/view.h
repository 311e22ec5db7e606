/*
 * A view is a thread's name and maps as they were at one time. It never changes, and all that it
 * points to lives as long as the machine, so any thread may use it while later records are applied.
 */
#pragma once

#include "decoder/maps/maps.h"
#include "decoder/process/thread.h"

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
