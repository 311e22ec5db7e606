/* What an ELF file says to the dynamic linker, which holds whether or not it has been stripped. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "decoder/image/file.h"

/* False for a shared library. Bare code, which is no ELF file, counts as a program. */
bool file_is_program(struct image_file *file);

/*
 * Adds each function that the file exports under (its ELF address, 0). Among aliases the plainest
 * name wins. The names are copied into the arena.
 */
void file_list_exports(struct image_file *file, struct table *names, struct arena *arena);
