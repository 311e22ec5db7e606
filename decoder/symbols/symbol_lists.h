/*
 * Reads the text files that list symbols: /proc/kallsyms, /proc/modules and a JIT's perf-PID.map.
 */
#pragma once

#include "decoder/symbols/symbol_tree.h"

struct listed_symbol {
    struct symbol symbol; /* at its run-time address */
    const char *module;   /* such as "[ext4]"; "" for the kernel itself */
};

/* A zeroed one is empty. */
struct kallsyms {
    VECTOR(struct listed_symbol) symbols; /* by address, one for each, with its end */
    struct arena strings;
};

/* False if there are no symbols, or all addresses are 0, as kptr_restrict makes them. */
bool kallsyms_read(struct kallsyms *kallsyms, const char *path);
void kallsyms_free(struct kallsyms *kallsyms);
/* The address of a function or of a label such as _text; 0 if the file does not list it. */
uint64_t kallsyms_address(const char *path, const char *name);

struct listed_module {
    const char *name; /* in brackets */
    uint64_t start, size;
};

void modules_read(const char *path, void (*visit)(void *self, const struct listed_module *module),
                  void *self);

/* Each line of a JIT map is "START SIZE name", with the numbers in hexadecimal. */
void jit_map_read(struct symbol_tree *tree, const char *path);
