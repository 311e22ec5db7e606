/* Which source lines, functions and branches ran, and how often, with those that never did. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "synth/analysis/analysis.h"

/* One visit to a line may be seen in each of these ways, so they do not add up. */
enum line_origin {
    SEEN_IN_FIRST_PART,
    SEEN_IN_LATER_PART, /* of a function that the compiler has split */
    SEEN_AS_CALLS,      /* of the functions that start there */
};

struct covered_line {
    uint32_t line;
    enum line_origin origin; /* while gathering */
    uint64_t count;
};

/* All its copies count, inlined or not. */
struct covered_function {
    uint32_t line;
    const char *name; /* as the file spells it; no two in a source are the same */
    uint64_t calls;

    /* While gathering, one copy. The DWARF's name and line tell which belong together. */
    const char *declared_name;
    uint32_t declared_line;
    bool is_inlined, has_run;
};

/* One conditional jump of the machine code. */
struct covered_branch {
    uint32_t line;
    uint32_t order; /* among all branches, by address */
    uint64_t reached, taken;
};

/* Each vector is sorted by line. */
struct covered_source {
    const char *path; /* on this machine if it is at hand, else as the DWARF has it */
    bool is_found;
    VECTOR(struct covered_line) lines;
    VECTOR(struct covered_function) functions;
    VECTOR(struct covered_branch) branches;
};

struct coverage {
    VECTOR(struct covered_source *) sources; /* by path */
    bool nothing_selected; /* which is why there are none, rather than a lack of line tables */
    struct arena strings;
};

/*
 * Fills a zeroed struct, which needs freeing even after a failure. Sources are looked for under
 * `symfs` first, unless that is NULL.
 */
bool coverage_gather(struct coverage *coverage, const struct analysis *analysis, const char *symfs,
                     struct failure *failure);
void coverage_free(struct coverage *coverage);
