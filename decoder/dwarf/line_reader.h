/*
 * Looks up the lines of many addresses, which is fastest if they lie close together. A reader makes
 * rows of its own, so threads that each have one seldom wait for each other. Addresses are ELF
 * addresses, and paths are the true ones.
 */
#pragma once

#include "decoder/base/table.h"
#include "decoder/dwarf/line_row.h"

struct debug_info;

enum {
    STATEMENTS_AT_ONE_ADDRESS = 64 /* enough room for read_statements() */
};

/* Zero it to start. */
struct line_reader {
    struct table sequences; /* by the line_sequence that each is a copy of */
    size_t row_count;       /* in those */
    struct table paths;     /* by a unit's lines and the number of a file */
    size_t searches;        /* for a sequence, under the lock */
    struct read_sequence *last;
    size_t passed; /* of its rows, at the last address */
};

void line_reader_free(struct line_reader *reader);

/* The row that holds the address. Its path is NULL if there is none. */
struct line_row read_line_row(struct line_reader *reader, struct debug_info *info,
                              uint64_t address);
/* Stores the rows of the statements that begin at the address, last first; returns how many. */
size_t read_statements(struct line_reader *reader, struct debug_info *info, uint64_t address,
                       struct line_row *rows, size_t capacity);
