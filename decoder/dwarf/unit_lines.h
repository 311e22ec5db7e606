/* The line program of each unit: finding it, and keeping its rows and paths. All need the lock. */
#pragma once

#include "decoder/dwarf/debug_info.h"
#include "decoder/dwarf/line_row.h"

enum path_style {
    PATH_TRUE,
    PATH_AS_ADDR2LINE, /* in DWARF 5, addr2line repeats a relative compilation directory */
};

/* These return NULL if there is none. The address is an ELF address. */
struct unit_lines *lines_of_unit(struct debug_info *info, Dwarf_Die *unit);
struct unit_lines *lines_at(struct debug_info *info, uint64_t address);
/* For these two, `lines` may be NULL too. The second keeps all rows of the sequence. */
struct line_sequence *sequence_at(struct debug_info *info, struct unit_lines *lines,
                                  uint64_t address);
const struct table_row *row_at(struct debug_info *info, struct unit_lines *lines, uint64_t address);

static inline struct line_row line_row_of(const struct debug_info *info,
                                          const struct table_row *row, const char *path)
{
    return (struct line_row){row->start - info->bias, row[1].start - info->bias, path, row->line,
                             row->is_statement};
}

/* The path of a file number, joined to the compilation directory if relative; or NULL. */
const char *file_path(struct debug_info *info, struct unit_lines *lines, uint64_t file,
                      enum path_style style);
/* The true path of the file that declares a function, or NULL. */
const char *declared_path(struct debug_info *info, Dwarf_Die *function);
