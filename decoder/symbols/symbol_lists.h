/* Symbols listed as text: kallsyms, /proc/modules and a JIT's perf-PID.map. */
#pragma once

#include "decoder/dso/dsos.h"

struct listed_symbol {
    struct symbol symbol; /* at its address in the listing */
    const char *module;   /* such as "[ext4]"; "" for the kernel itself */
};

/* A zeroed one is empty. */
struct kallsyms {
    VECTOR(struct listed_symbol) symbols; /* by address, one for each, with its end */
    struct arena strings;
};

/* False if there are no symbols, or if their addresses were hidden from whoever saved them. */
bool kallsyms_read(struct kallsyms *kallsyms, const char *path);
void kallsyms_free(struct kallsyms *kallsyms);
/* The address of a function or marker, which may be an alias; 0 if it is not listed. */
uint64_t kallsyms_address(const char *path, const char *name);

struct listed_module {
    const char *name; /* in brackets */
    uint64_t start, size;
};

void modules_read(const char *path, void (*visit)(void *self, const struct listed_module *module),
                  void *self);

/* Adds the symbols of a JIT map to the file, whose lock it needs. */
void jit_map_read(struct dso *file, const char *path);
