/* Every place where DWARF says that a function has code, inlined or not. Coverage counts these. */
#pragma once

#include "decoder/base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct debug_info;

/* One copy of a function's code: on its own, or inlined in another. Addresses are ELF addresses. */
struct function_copy {
    const char *name; /* the linkage name, where the DWARF has one */
    const char *path; /* of its declaration; NULL if that is unknown */
    uint32_t line;
    size_t host; /* the index of the outermost copy around it; its own if it is not inlined */
    uint64_t entry;
    bool is_entry_stated; /* by DW_AT_entry_pc; otherwise `entry` is where its code starts */
    size_t first_range, range_count;
};

struct copy_range {
    uint64_t start, end;
};

struct function_copies {
    VECTOR(struct function_copy) copies; /* each after those that it is inlined in */
    VECTOR(struct copy_range) ranges;
};

/* Visits the copies of each unit in turn. Its strings last, and the rest only for the visit. */
void each_unit_of_copies(struct debug_info *info,
                         void (*visit)(void *self, const struct function_copies *unit), void *self);
