/*
 * Which inlined function each instruction of a function belongs to. Addresses are ELF addresses.
 * Any thread may ask, and the answers live as long as the debug_info.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct debug_info;

/* One place where a function is inlined. */
struct inlined_copy {
    const struct inlined_copy *caller; /* NULL if that is the function that was not inlined */
    const char *name;                  /* the linkage name, where the DWARF has one */
    uint64_t entry;                    /* the instruction with which a call begins; 0 if unknown */
    uint32_t line;                     /* of its declaration, or 0 */
    void *die;                         /* its place in the DWARF */
};

struct inlined_range {
    uint64_t start;                  /* it ends where the next begins */
    const struct inlined_copy *copy; /* the innermost, or NULL */
};

struct inlined_ranges {
    size_t count;
    struct inlined_range items[];
};

/* Those of the function at the address. NULL if nothing is inlined in it. */
const struct inlined_ranges *find_inlined_ranges(struct debug_info *info, uint64_t address);
const struct inlined_copy *inlined_copy_at(const struct inlined_ranges *ranges, uint64_t address);

/* Where a walk through a function's code is. Zero it to start. */
struct inlined_cursor {
    const struct inlined_copy *copy;
    size_t passed; /* ranges that start at or before the address */
};

/* As inlined_copy_at(), and faster for an address just after the last. */
void move_inlined_cursor(struct inlined_cursor *cursor, const struct inlined_ranges *ranges,
                         uint64_t address);

/* The line that declares the function at the address, or 0. */
uint32_t find_declared_line(struct debug_info *info, uint64_t address);
