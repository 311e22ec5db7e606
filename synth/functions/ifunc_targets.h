/*
 * An IFUNC is a symbol whose resolver picks one of several functions at load time, as for memcpy.
 * This finds those targets, as the addresses that the resolver's code loads.
 */
#pragma once

#include "decoder/base/vector.h"
#include "decoder/process/location.h"

struct ifunc_target {
    uint64_t offset; /* in the file. It is a target only if a function begins there */
    const struct symbol *resolver;
};

typedef VECTOR(struct ifunc_target) ifunc_target_list;

/* Adds those of a resolver in the map's file. */
void ifunc_targets_add(ifunc_target_list *targets, const struct map *map,
                       const struct symbol *resolver);
