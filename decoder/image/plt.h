/* Names for the stubs in .plt, .plt.sec and .plt.got, which no symbol table has. */
#pragma once

#include "decoder/image/catalog.h"

/* Call with the file's lock held and its own symbols in place. */
void add_plt_symbols(struct image_file *file, const struct elf_file *program);
