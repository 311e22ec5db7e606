/* The code that a queue's thread can run at one time update, as the flow decoder reads it. */
#pragma once

#include "decoder/blocks/code.h"
#include "decoder/maps/map.h"
#include "synth/functions/function_index.h"
#include "synth/setup/address_filter.h"

/* Never refers to anything that changes, so a copy can go to another thread. */
struct thread_code {
    struct code_source source;
    struct maps spaces[2][2]; /* by guest, then by kernel; a zeroed one has no code */
    uint64_t kernel_start;
    const struct address_filter *filter;
    const struct function_bounds *functions; /* may be NULL */
};

/* The spaces and the functions have been filled in. */
void thread_code_complete(struct thread_code *view, uint64_t kernel_start,
                          const struct address_filter *filter);

const struct map *thread_code_mapping(const struct thread_code *view, uint64_t ip, bool guest);

/* Whether all that was found in `earlier` still holds. */
static inline bool thread_code_extends(const struct thread_code *view,
                                       const struct thread_code *earlier)
{
    return view->source.maps_id[0] == earlier->source.maps_id[0] &&
           view->source.maps_id[1] == earlier->source.maps_id[1] &&
           view->kernel_start == earlier->kernel_start;
}

/* Whether all that was missing in `earlier` still is. */
bool thread_code_equals(const struct thread_code *view, const struct thread_code *earlier);
