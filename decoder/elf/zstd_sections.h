/* Sections compressed with zstd, which libelf reads only from 0.189 on, and only if built so. */
#pragma once

#include "decoder/elf/elf_file.h"

/*
 * A descriptor of a copy in which they are expanded. -1 if the file has none, or after a warning.
 */
int open_without_zstd_sections(const struct elf_file *file);
