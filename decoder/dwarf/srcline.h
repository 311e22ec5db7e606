/*
 * Source lines and inlined functions from DWARF. perf gets these from addr2line, so the answers are
 * addr2line's. All addresses are ELF addresses. Any thread may call these functions, but they take
 * a lock, so cache what is asked for often. Strings live as long as the debug_info.
 */
#pragma once

#include "decoder/dwarf/line_row.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct debug_info;
struct inlined_copy;

enum srcline_state {
    SRCLINE_FOUND,
    SRCLINE_UNKNOWN, /* addr2line knows the function but no line; perf prints "??:0" */
    SRCLINE_ABSENT,  /* perf prints "symbol+offset" or "file[elf address]" instead */
};

struct srcline {
    enum srcline_state state;
    const char *path;         /* in full, as the DWARF has it; "??" for SRCLINE_UNKNOWN */
    const char *printed_path; /* its last part, unless the options ask for full paths */
    uint32_t line;
};

struct inlined_frame {
    const char *function; /* demangled as the options ask */
    struct srcline place;
};

struct srcline find_srcline(struct debug_info *info, uint64_t address);
/*
 * Stores the functions that the address lies in, from the innermost to the one that was not
 * inlined. Returns how many it stored: 0 without DWARF.
 */
size_t find_inlined_frames(struct debug_info *info, uint64_t address, struct inlined_frame *frames,
                           size_t capacity);
/* The source file of the compilation unit that has the address, or NULL. */
const char *find_unit_path(struct debug_info *info, uint64_t address);

/* The line that calls a function inlined at the address, as an empty row with its true path. */
struct line_row find_call_row(struct debug_info *info, uint64_t address,
                              const struct inlined_copy *copy);
/* The same for the line that declares that function, or without one the function at the address. */
struct line_row find_declaration(struct debug_info *info, uint64_t address,
                                 const struct inlined_copy *copy);

/* Visits the rows of all code in the file. */
void each_line_row(struct debug_info *info, void (*visit)(void *self, const struct line_row *row),
                   void *self);
