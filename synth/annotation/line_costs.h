/* A code profile by source line: for each function, the cost of its lines and of their calls. */
#pragma once

#include "decoder/base/worker_pool.h"
#include "synth/annotation/code_profile.h"

/* A line's own cost, or that of its calls to one function. */
struct line_cost {
    const char *path;
    uint32_t line;
    const struct function_code *callee; /* NULL for its own */
    struct amount amount;
};

struct function_lines {
    /* Where the function begins. Its code that has no line is on line 0 of this path. */
    const char *path;
    uint32_t line;
    VECTOR(struct line_cost) costs; /* by path, line and callee */
    bool is_needed;                 /* it has runs, or a call leads to it; else it is empty */
};

#define UNKNOWN_PATH "???"

/* Returns one for each of the profile's `functions`. */
struct function_lines *gather_line_costs(const struct code_profile *profile,
                                         struct worker_pool *workers);
void line_costs_free(const struct code_profile *profile, struct function_lines *functions);
