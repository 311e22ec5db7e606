/*
 * Reads the line table of one compilation unit (DWARF 5, section 6.2). libdw's reader will not do:
 * it sorts the rows of all sequences together, and then rows of code that the linker discarded
 * cannot be told from those of the real code at the same addresses. It also keeps every row for
 * good, even if only the names of the files are wanted.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

#include <stdbool.h>

/* It ends where the next one starts, so it may be empty. */
struct table_row {
    uint64_t start;
    uint32_t line;
    uint32_t file : 31;
    bool is_statement : 1;
};

typedef VECTOR(struct table_row) table_rows;

/* Consecutive code. Most never runs, so its rows are made only when they are asked for. */
struct line_sequence {
    uint64_t start, end;
    struct bytes opcodes;
    table_rows rows; /* sorted by address. One more lies past them, and starts at `end` */
};

struct line_header {
    uint16_t version;
    uint8_t offset_size;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    bool is_statement;
    struct bytes operand_counts; /* of the standard opcodes, from 1 on */
    struct bytes names;          /* the directories and the files */
};

/* It refers to the section. */
struct line_table {
    struct line_header header;
    VECTOR(struct line_sequence) sequences; /* sorted by address, and not overlapping */
};

/*
 * Finds the sequences of the line program at an offset of .debug_line. Linkers move what they
 * discard to address 0, so a sequence there counts only with `has_code_at_zero`. Damage gives fewer
 * rows or none.
 */
void line_table_read(struct line_table *table, struct bytes section, uint64_t offset,
                     bool has_code_at_zero);
/* Makes the rows of a sequence that has none. */
void line_table_expand(const struct line_table *table, struct line_sequence *sequence);
void line_table_free(struct line_table *table);

struct line_sections {
    struct bytes programs;              /* .debug_line */
    struct bytes strings, line_strings; /* .debug_str and .debug_line_str */
};

struct table_file {
    const char *name;
    const char *directory; /* NULL if there is none */
};

/* The strings lie in the sections. */
struct file_table {
    VECTOR(const char *) directories;
    VECTOR(struct table_file) files; /* by the number that rows and DIEs use */
};

/*
 * Reads the names in the header of a line program. Before DWARF 5, the first directory is not among
 * them: it is `compiled_in`, which may be NULL. Damage gives fewer files or none.
 */
void file_table_read(struct file_table *table, const struct line_sections *sections,
                     uint64_t offset, const char *compiled_in);
void file_table_free(struct file_table *table);

/*
 * The folder of the compilation, which a header states since DWARF 5, or NULL. Moves `offset` to
 * the next line program.
 */
const char *line_program_folder(const struct line_sections *sections, uint64_t *offset);
