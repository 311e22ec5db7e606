/*
 * The DWARF of one ELF file, opened with libdw and indexed by address. srcline.h and
 * function_copies.h answer questions from it.
 */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "decoder/dwarf/line_table.h"
#include "decoder/elf/elf_file.h"
#include "decoder/symbols/demangle.h"

#include <elfutils/libdwfl.h>
#include <pthread.h>

/* Bounds on a walk over DIEs. Damaged DWARF can lead through the same ones again and again. */
#define DIE_DEPTH_LIMIT 256
#define DIE_VISIT_LIMIT (1 << 22)

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

/* The line program of a unit. Its tables are read on first use. */
struct unit_lines {
    struct line_sections sections;
    uint64_t offset;
    const char *folder; /* of the compilation; may be NULL */
    bool is_before_dwarf_5;
    bool has_table, has_files;
    struct line_table table;
    struct file_table files;
};

struct lines_range {
    uint64_t start, end;
    struct unit_lines *lines;
};

/* A symbol that addr2line falls back on where there is no line. */
struct code_label {
    uint64_t address, section_end;
    const char *name;
    const char *source; /* from the STT_FILE symbol before it, or NULL */
    uint64_t size;
    size_t order; /* in the symbol table */
};

struct debug_info {
    enum demangling demangling;
    bool prints_full_paths;
    unsigned jobs;
    bool has_text_at_zero;
    uint64_t bias; /* from an ELF address to a DWARF address; zero except in a kernel module */
    VECTOR(struct code_label) labels;

    /* What find_inlined_ranges() has said, by address. Asking again need not wait for libdw. */
    pthread_mutex_t answer_lock;
    struct table answers;

    pthread_mutex_t lock; /* for libdw, which is not thread-safe, and for all below */
    /*
     * With compressed sections, lines and DIEs are each inflated only when they are needed. This is
     * then a handle of its own on the file, and otherwise closed.
     */
    struct elf_file compressed;
    bool inflates_lines;         /* into memory, rather than have them from libdw */
    bool has_lines, has_entries; /* whether they were read */
    Dwfl *session;
    Dwarf *dwarf; /* may be NULL */
    VECTOR(struct unit_range) ranges;
    struct line_sections sections;
    struct bytes entries; /* .debug_info */
    struct bytes mapped;  /* the file that libdw reads; empty if it has relocated that */
    /* These are filled on first use. */
    bool lines_were_indexed;
    VECTOR(struct lines_range) line_ranges; /* empty if lines are found through their units */
    struct table unit_lines;                /* by unit, or else by offset */
    struct table paths;                     /* by unit_lines, and the file's number and style */
    struct table spellings;                 /* the same paths, by their text */
    struct table function_lists;            /* see function_ranges.h */
    struct table inlined_ranges;            /* by the DIE of a function */
    struct table declarations;              /* of inlined functions, by their abstract DIE */
    struct table demangled;                 /* by the address of the mangled name */
    struct arena strings;
};

bool has_line_table(const struct elf_file *file);
/* `file` outlives the result. It may be NULL, and every lookup then finds nothing. */
struct debug_info *debug_info_open(const struct elf_file *file, enum demangling demangling,
                                   bool prints_full_paths, unsigned jobs);
void debug_info_free(struct debug_info *info);

/* The rest need the lock. */

/* Whether a range is that of code that the linker discarded, and so moved to address 0. */
bool debug_info_is_discarded(const struct debug_info *info, uint64_t start);
/* Steps to the next compilation unit. The cursor starts as NULL. */
bool debug_info_next_unit(struct debug_info *info, Dwarf_CU **cursor, Dwarf_Die *unit);
/* Gives back the pages that were read, if memory is scarce. Call it after reading many. */
void debug_info_release_pages(const struct debug_info *info);
/* Those of the DWARF that holds the unit. Without a unit, this file's, maybe without .debug_str. */
struct line_sections debug_info_line_sections(struct debug_info *info, Dwarf_Die *unit);

/* These take an ELF address, and return NULL if nothing is there. */
Dwarf_Die *debug_info_unit(struct debug_info *info, uint64_t address);
const struct code_label *debug_info_label(const struct debug_info *info, uint64_t address);

/* NULL or 0 if the DIE lacks the attribute. A string may come from the DIE's declaration. */
const char *string_attribute(Dwarf_Die *entry, unsigned name);
uint64_t number_attribute(Dwarf_Die *entry, unsigned name);
uint32_t declared_line(Dwarf_Die *function);
/* Whether a DIE with this tag only groups others, as a namespace or a block does. */
bool is_scope_tag(int tag);

struct declaration {
    const char *name; /* the linkage name, or else the plain name, or NULL */
    uint32_t line;    /* or 0 */
};

struct declaration read_declaration(Dwarf_Die *function);
/*
 * GCC may split a function and inline the second part back into it. The call site that it gives for
 * that part is the function's own declaration. `caller` names the function around it.
 */
bool is_second_part(Dwarf_Die *inlined, struct declaration own, const char *caller);
