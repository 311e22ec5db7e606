/*
 * One unit's line table, by sequence. libdw sorts all rows together, after which those of code that
 * the linker discarded cannot be told from those of the code that they overlap.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

#include <stdbool.h>

struct table_row {
    uint64_t start, end; /* equal if the next row begins at the same address */
    uint32_t file, line;
    bool is_statement;
};

/* By address. No row that holds code overlaps another. */
struct line_table {
    VECTOR(struct table_row) rows;
};

/*
 * Runs the line program at an offset of .debug_line. Linkers move what they discard to address 0,
 * so a sequence there counts only with `has_code_at_zero`. Damage gives fewer rows or none.
 */
void line_table_read(struct line_table *table, struct bytes section, uint64_t offset,
                     bool has_code_at_zero);
void line_table_free(struct line_table *table);
