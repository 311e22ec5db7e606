/*
 * Reads ELF symbol tables into a tree, choosing and placing the symbols as perf does.
 *
 * Two files take part. `names` has the symbol table. It may be a separate debug file, whose
 * sections are empty, so offsets come from `layout`, the file that ran. They may be the same file.
 */
#pragma once

#include "decoder/elf/elf_file.h"
#include "decoder/symbols/symbol_tree.h"

/* A symbol that perf would keep. Its `start` and `end` are still ELF addresses. */
struct found_symbol {
    struct symbol symbol;
    const struct elf_section *section;
    size_t section_index;
};

/* An iterator over one symbol table. Set the first three members, and zero the rest. */
struct symbol_reader {
    const struct elf_file *names, *layout;
    struct elf_symbols table;
    size_t next, section_index;
    struct elf_section section;
};

bool symbol_reader_next(struct symbol_reader *reader, struct found_symbol *found);

/* Adds the symbols of the section called `table`, without merging aliases. */
void add_table_symbols(struct symbol_tree *tree, const struct elf_file *names,
                       const struct elf_file *layout, const char *table);
/* Reads all that perf names in a program or library: .symtab, .dynsym and the PLT. */
void read_program_symbols(struct symbol_tree *tree, const struct elf_file *names,
                          const struct elf_file *layout);
void read_module_symbols(struct symbol_tree *tree, const struct elf_file *names,
                         const struct elf_file *layout);
