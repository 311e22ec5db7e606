/* The functions that a dlfilter may call, and the `ctx` argument that it passes to each of them. */
#pragma once

#include "output/dlfilter/interface.h"
#include "output/lines/text_cache.h"
#include "synth/sink/sample.h"

#define RECENT_LOCATION_BITS 12

struct recording;

/* The caller owns all of it, and it outlives the filter. */
struct dlfilter_setup {
    const char *path;
    char **arguments;
    size_t argument_count;
    const struct recording *recording;
    bool show_kernel_path;
};

/* A recent result of resolve_ip() or resolve_addr(). The filter gets a pointer into it. */
struct recent_location {
    uint64_t address;
    uint64_t tag; /* the space key's version, and the cpumode */
    struct filter_location location;
};

struct filter_ctx {
    struct dlfilter_setup setup;
    struct text_cache locations;
    struct space_key space;

    /* Of the current sample. `view` is NULL while the filter starts or stops. */
    const struct view *view;
    const struct event *event;
    const struct instruction_bytes *decoded; /* NULL if the decoder did not see it */
    bool unselected;
    const char *comm;
    struct filter_sample sample;
    /* The callbacks return pointers into these. */
    struct instruction_bytes instruction;
    struct recent_location ips[1 << RECENT_LOCATION_BITS], targets[1 << RECENT_LOCATION_BITS];
};

static inline size_t recent_location_slot(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - RECENT_LOCATION_BITS);
}

extern const struct filter_callbacks dlfilter_callbacks;
