/*
 * Source lines from DWARF, and the text of source files. Any thread may call these functions. They
 * take a lock, so callers keep what they ask for often. Strings live as long as the machine.
 */
#pragma once

#include "decoder/maps/map.h"

#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

enum line_state {
    SRCLINE_FOUND,
    SRCLINE_UNKNOWN, /* addr2line knows the function but no line; perf prints "??:0" */
    SRCLINE_ABSENT,  /* perf prints "symbol+offset" or "file[elf address]" instead */
};

struct srcline {
    enum line_state state;
    const char *path;         /* in full, as the DWARF has it; "??" for SRCLINE_UNKNOWN */
    const char *printed_path; /* its last part, unless the options ask for full paths */
    uint32_t line;
};

struct inlined_frame {
    const char *function; /* demangled as the options ask */
    struct srcline place;
};

struct srcline map_srcline(const struct map *map, uint64_t address);
/*
 * The functions that the address lies in, innermost first, the last being the one that was not
 * inlined. Returns how many it stored: 0 without DWARF.
 */
size_t map_inlined_frames(const struct map *map, uint64_t address, struct inlined_frame *frames,
                          size_t capacity);

/* The file that was compiled to give the code at map_elf_address(); NULL without DWARF. */
const char *dso_unit_path(struct dso *file, uint64_t elf_address);

/* The text of a line, without its line end; `data` is NULL if the source is not at hand. */
struct bytes dso_srccode(struct dso *file, const char *path, uint32_t line);

/* A run of code that belongs to one line, in the addresses of map_elf_address(). */
struct line_row {
    uint64_t start, end;
    const char *path;
    uint32_t line;
    bool is_statement;
};

/* Visits the rows of all code. A row is empty if the next line begins at the same address. */
void dso_each_line(struct dso *file, void (*visit)(void *self, const struct line_row *row),
                   void *self);

/* One copy of a function's code: on its own, or inlined in another. Addresses are as in a row. */
struct function_copy {
    const char *name; /* the linker's, where the DWARF has that */
    const char *path; /* of its declaration; NULL if that is unknown */
    uint32_t line;
    size_t host; /* the index of the copy that holds it and is not inlined, which may be its own */
    uint64_t entry;
    bool is_entry_stated; /* or else it is where the first range starts */
    size_t first_range, range_count;
};

struct copy_range {
    uint64_t start, end;
};

struct function_copies {
    VECTOR(struct function_copy) copies; /* each after those that it is inlined in */
    VECTOR(struct copy_range) ranges;
};

/* The caller frees both vectors. */
struct function_copies dso_function_copies(struct dso *file);
