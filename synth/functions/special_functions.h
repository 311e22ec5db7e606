/* What a function's name or code says about its effect on the call stack. */
#pragma once

#include "synth/functions/function.h"

struct map;

enum function_kind kind_by_name(const char *name);
/*
 * Finds a switcher or a return thunk whose name is unknown or stripped, and a function that is
 * little but a REP. The function begins at `start`, in the region.
 */
void examine_code(struct function *function, const struct map *map,
                  const struct code_region *region, uint64_t start);
const char *untraced_name(enum untraced_cause cause);
