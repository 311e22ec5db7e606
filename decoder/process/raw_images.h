/* The code of a raw trace, which has no MMAP records: files that the user names. */
#pragma once

#include "decoder/base/failure.h"

#include <stdint.h>

struct machine;

/*
 * Both map a file for every thread. An ELF file's segments lie at their own addresses, or with the
 * lowest at `base` if that is not zero. A file of bare code starts at `base`.
 */
bool machine_map_elf(struct machine *machine, const char *path, uint64_t base,
                     struct failure *failure);
bool machine_map_raw(struct machine *machine, const char *path, uint64_t base,
                     struct failure *failure);
