/* perf's rules for symbols that share an address, and for those that have no size. */
#pragma once

#include "decoder/symbols/symbol_tree.h"

#define PAGE_BYTES UINT64_C(4096)

/* Whether perf names the address after the later of two symbols that have the same start. */
bool perf_prefers_alias(const struct symbol *later, const struct symbol *earlier,
                        enum demangling mode);

/* The end of a last symbol that has no size: its start, rounded up to a page, plus a page. */
static inline uint64_t guessed_end(uint64_t start)
{
    return ((start + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1)) + PAGE_BYTES;
}

/* Adds a copy of `dropped`, and its own aliases, to those of `kept`. */
void keep_as_alias(struct symbol *kept, const struct symbol *dropped, struct arena *arena);
/* Extends each symbol of size 0 to the next, then keeps the best symbol for each start. */
void merge_aliases(struct symbol_tree *tree);
