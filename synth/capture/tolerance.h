/*
 * How far the work of a function in the C library may differ between two runs that ask the same of
 * it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct map;

enum work_kind {
    WORK_STEADY,
    WORK_VARIABLE, /* with alignment, the state of the heap or other threads; so is all under it */
    WORK_IGNORE_SELF,  /* left out, but what it calls is not: the loader, a stub, the kernel */
    WORK_IGNORE_TOTAL, /* left out with all under it, as it depends on the environment */
};

/* A path through a function that is far longer than usual, for a reason outside the program. */
enum slow_path {
    SLOW_NONE,
    SLOW_PAGE_END, /* the data lies near the end of a page */
    SLOW_ARENA,    /* a thread gets a new heap, unless one that has ended left it its own */
};

struct tolerance {
    enum work_kind kind;
    /* Of WORK_VARIABLE: a call may vary by `percent` of its length past `least`, up to `most`. */
    uint16_t least, percent, most;
    enum slow_path slow_path;
};

/* By the name that the C library exports, which for an IFUNC stands for all of its targets. */
struct tolerance tolerance_of_export(const char *name);
/* By a symbol of a static program. */
struct tolerance tolerance_of_symbol(const char *name);

/* Go's scheduler and collector run beside a program, at times of their own. */
bool is_in_go_runtime(const char *name);

/* The offset of the branch to a function's path for the end of a page, or 0. */
uint32_t find_page_branch(const struct map *map, uint64_t start, uint64_t size);

/* A string function's 32-bit code minds alignment at any length, and crosses pages byte by byte. */
struct tolerance tolerance_for_32_bits(struct tolerance tolerance);

/* For one call that ran so many instructions. A long one crosses more pages. */
static inline uint64_t call_allowance(struct tolerance tolerance, uint64_t instructions,
                                      bool is_slow)
{
    if (is_slow)
        tolerance = (struct tolerance){.percent = 100,
                                       .most = tolerance.slow_path == SLOW_ARENA ? 1280 : 160};

    uint64_t beyond = instructions > tolerance.least ? instructions - tolerance.least : 0;
    uint64_t share = beyond * tolerance.percent / 100;

    return (share < tolerance.most ? share : tolerance.most) + beyond / 32;
}
