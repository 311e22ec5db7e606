/* The bytes at an address. Any thread may call these functions. */
#pragma once

#include "decoder/dso/load.h"
#include "decoder/process/view.h"

#include <stdbool.h>
#include <stddef.h>

/* Never changes, is shared by the spaces that hold it, and lives as long as the machine. */
struct map {
    uint64_t start, end; /* `end` is one past the last byte */
    uint64_t file_offset;
    struct dso *dso;
    /*
     * Anonymous memory, and a kernel known by its kallsyms: symbols there have run-time addresses.
     */
    bool absolute;
    bool relocatable; /* a kernel module: starts at its .text, wherever that lies in the file */
    /*
     * Not zero if text pokes have made the bytes differ from the file's; a later poke's is higher.
     */
    uint32_t poke_count;
};

const struct map *maps_find(const struct maps *space, uint64_t address);
/* The lowest mapping that ends above `address`, or NULL: a way to visit them all. */
const struct map *maps_next(const struct maps *space, uint64_t address);

/*
 * Copies up to `size` bytes from `address`, which must lie in the mapping, and returns how many:
 * 0 if there is no code. Like perf, reads on past the mapping's end as far as the file goes.
 */
size_t map_read(const struct map *map, uint64_t address, void *buffer, size_t size);

/* The address as perf's symbol tables count it, mostly an offset in the file, and back again. */
uint64_t map_offset(const struct map *map, uint64_t address);
uint64_t map_address(const struct map *map, uint64_t offset);

/* The address as the file's own headers and DWARF count it, which is what objdump shows. */
uint64_t map_elf_address(const struct map *map, uint64_t address);
