/* Names for the stubs in .plt, .plt.sec and .plt.got, which no symbol table has. */
#pragma once

#include "decoder/dso/dsos.h"

/* Call with the file's lock held and its own symbols in the tree. */
void add_plt_symbols(struct dso *file, struct symbol_tree *tree, const struct elf_file *program);
