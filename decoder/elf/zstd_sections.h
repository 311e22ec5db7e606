/* Sections compressed with zstd, which libelf reads only from 0.189 on, and only if built so. */
#pragma once

#include "decoder/elf/elf_file.h"

/* Returns a descriptor of a copy with them decompressed; -1 if there are none, or on failure. */
int open_without_zstd_sections(const struct elf_file *file);
