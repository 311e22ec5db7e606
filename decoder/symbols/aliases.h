/* perf's rules for symbols that share an address, and for those that have no size. */
#pragma once

#include "decoder/symbols/demangle.h"
#include "decoder/symbols/symbol_tree.h"

#define PAGE_BYTES UINT64_C(4096)

/* Of two symbols with one start: whether the later one gives the address its name. */
bool alias_prevails(const struct symbol *later, const struct symbol *earlier, enum demangling mode);

/* Where a symbol ends when nothing else says: a page past the end of its own. */
static inline uint64_t guessed_end(uint64_t start)
{
    return ((start + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1)) + PAGE_BYTES;
}

/* Adds a copy of `dropped`, and its own aliases, to those of `kept`. */
void keep_as_alias(struct symbol *kept, const struct symbol *dropped, struct arena *arena);
/* Stretches each empty symbol to the next, then keeps one symbol for each start. */
void settle_aliases(struct symbol_tree *tree, enum demangling mode);
