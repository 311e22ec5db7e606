#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A run of code that belongs to one line. It is empty if the next line starts at `start` too. */
struct line_row {
    uint64_t start, end;
    const char *path;
    uint32_t line;
    bool is_statement;
};
