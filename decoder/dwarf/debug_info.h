/* A file's DWARF, opened and indexed by address. All of this needs the file's lock. */
#pragma once

#include "decoder/dso/dsos.h"
#include "decoder/dwarf/line_table.h"

#include <elfutils/libdwfl.h>

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

/* A symbol that addr2line falls back on where there is no line. */
struct code_label {
    uint64_t address, section_end;
    const char *name;
    const char *source; /* from the STT_FILE symbol before it, or NULL */
    uint64_t size;
    size_t order;
};

struct line_index {
    const struct elf_file *holder; /* NULL if no file has a line table */
    struct elf_file separate;      /* one that was opened for its DWARF alone */
    bool opened, has_text_at_zero;
    Dwfl *session;
    Dwarf *dwarf;  /* may be NULL */
    uint64_t bias; /* from an ELF address to the DWARF's; not zero for a module */
    struct bytes line_programs;
    struct table line_tables; /* of the units that were asked about */
    VECTOR(struct unit_range) ranges;
    VECTOR(struct code_label) labels;
    struct table paths; /* made whole, by libdw's string and the unit's folder */
};

/* Decides which file has the line table. The symbols must be loaded. */
struct line_index *line_index_choose_file(struct dso *file);
/* The same, and reads it. */
struct line_index *line_index_open(struct dso *file);
void line_index_free(struct line_index *index);

/* Whether a range is that of code that the linker discarded, and so moved to address 0. */
bool line_index_is_discarded(const struct line_index *index, uint64_t start);
/* The caller frees the table. */
void line_index_read_table(const struct line_index *index, Dwarf_Die *unit,
                           struct line_table *table);

/* These return NULL if nothing is there. The last takes an ELF address, the others the DWARF's. */
Dwarf_Die *line_index_unit(struct line_index *index, uint64_t address);
const struct table_row *line_index_row(struct line_index *index, Dwarf_Die *unit, uint64_t address);
const struct code_label *line_index_label(const struct line_index *index, uint64_t address);
