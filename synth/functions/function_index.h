/*
 * The functions of the mapped files. Bounds come from symbols, and in stripped code from the
 * unwind tables, which also lets a nameless function keep one identity.
 */
#pragma once

#include "decoder/process/location.h"
#include "synth/functions/function.h"
#include "synth/order/session.h"

struct function_index;

/* Functions live as long as the index, and their names no longer than the machine. */
struct function_index *function_index_new(enum symbol_set set);
void function_index_free(struct function_index *index);

struct code_map function_index_code_map(struct function_index *index);
struct function_bounds function_index_bounds(struct function_index *index);

/* These are for one thread at a time, which is the sink's while a session runs. */
const struct function *function_index_at(struct function_index *index, const struct map *map,
                                         uint64_t address);
/* The symbol is one of the mapping's file, but need not lie in the mapping. */
const struct function *function_index_of(struct function_index *index, const struct map *map,
                                         const struct symbol *symbol);
/* What else the function is called, up to a NULL. `index` is NULL if it belongs to none. */
const char *const *function_index_aliases(const struct function_index *index,
                                          const struct function *function);
