/* Recognises the functions that do more to the stack than call and return, by name or by code. */
#pragma once

#include "synth/functions/function.h"

struct map;

enum function_kind kind_by_name(const char *name);
/*
 * Recognises by its code a stack switch, a return thunk, or a function that is little but a REP.
 * The function begins at `start`, in the region.
 */
void examine_code(struct function *function, const struct map *map,
                  const struct code_region *region, uint64_t start);
const char *untraced_name(enum untraced_cause cause);
