/* The table of functions that Go's runtime reads, pclntab, which stripping leaves in a program. */
#pragma once

#include "decoder/elf/elf_file.h"

struct go_function {
    uint64_t start, end; /* the file's own addresses */
    const char *name;    /* lives as long as the file is open */
};

/* Visits the functions by address. A damaged table gives fewer, and another language none. */
void go_table_read(const struct elf_file *program,
                   void (*visit)(void *self, const struct go_function *function), void *self);
