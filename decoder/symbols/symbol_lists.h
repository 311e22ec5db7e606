/*
 * Reads the text files that list symbols: /proc/kallsyms, /proc/modules and a JIT's perf-PID.map.
 */
#pragma once

#include "decoder/symbols/symbol_tree.h"

struct kallsyms_line {
    uint64_t address;
    const char *name;
    const char *module; /* such as "[ext4]"; "" for the kernel itself */
    uint32_t number;    /* orders the names of one address */
    char type;
};

/* A zeroed one is empty. */
struct kallsyms {
    VECTOR(struct kallsyms_line) lines; /* of code and data, by address */
    struct arena strings;
};

/* False if there are no symbols, or all addresses are 0, as kptr_restrict makes them. */
bool kallsyms_is_usable(const char *path);
void kallsyms_read(struct kallsyms *kallsyms, const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/* An iterator that gives one symbol for each address, with its end and its aliases. */
struct kallsyms_reader {
    const struct kallsyms *kallsyms;
    const char *module; /* the only one that is wanted, or NULL */
    struct arena *aliases;
    size_t next;
};

bool kallsyms_next(struct kallsyms_reader *reader, struct symbol *symbol);

/*
 * The address that kallsyms_next() would give this name, from reading no further than its line. 0
 * if the file lacks it, or is out of order up to there. Without `any_binding` it must be global.
 */
uint64_t kallsyms_find_early(const char *path, const char *name, bool any_binding);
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
