/*
 * Reading a file's symbols from ELF, as perf selects and places them. These need the file's lock.
 */
#pragma once

#include "decoder/dso/dsos.h"

/* A symbol that perf would keep, with `start` and `end` still as the ELF file counts them. */
struct found_symbol {
    struct symbol symbol;
    const struct elf_section *section;
    size_t section_index;
};

/* A pass over one symbol table. Zero all but the first three fields to start. */
struct symbol_reader {
    const struct elf_file *holder; /* of the table */
    const struct elf_file *layout; /* has the sections that a debug file leaves empty */
    struct elf_symbols table;
    size_t next, section_index;
    struct elf_section section;
};

bool symbol_reader_next(struct symbol_reader *reader, struct found_symbol *found);
/* Adds the symbol to the file, moved to `offset`. */
void add_symbol_at(struct dso *file, struct symbol symbol, uint64_t offset);

/* `names` has the symbol tables and `layout` the segments; they may be the same file. */
void add_table_symbols(struct dso *file, struct symbol_tree *tree, const struct elf_file *names,
                       const struct elf_file *layout, const char *table);
void read_program_symbols(struct dso *file, const struct elf_file *names,
                          const struct elf_file *layout);
void read_module_symbols(struct dso *file, const struct elf_file *names,
                         const struct elf_file *layout);
