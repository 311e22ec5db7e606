/* Pairs the benchmarks of two runs, and finds the functions and lines that account for a change. */
#pragma once

#include "synth/diff/changes.h"

/* In the order that they are listed. */
enum cost_outcome {
    OUTCOME_ROSE,
    OUTCOME_MISSING,
    OUTCOME_NEW,
    OUTCOME_FELL,
    OUTCOME_STEADY, /* within the threshold and the noise */
    OUTCOMES,
};

/* Instructions on each side. A side that has too few to note has none. */
struct cost_pair {
    uint64_t sides[SIDES];
};

struct line_change {
    struct cost_pair cost;
    struct source_place place; /* in B, unless only A has the line */
};

struct function_change {
    struct cost_pair cost; /* its own instructions */
    const char *name, *library;
    VECTOR(const struct caller_cost *) path; /* by which the change came, nearest caller first */
    VECTOR(struct line_change) lines;        /* that moved as the function did, the most first */
};

struct benchmark_change {
    struct cost_pair cost;
    const char *name;
    const struct benchmark *sides[SIDES]; /* one may be NULL */
    enum cost_outcome outcome;
    uint64_t noise; /* how far runs of one program may lie from their mean */
    /* First those that moved as the total did, the most first. Then the others. */
    VECTOR(struct function_change) functions;
};

struct cost_changes {
    VECTOR(struct benchmark_change) all; /* by outcome, and then the largest change first */
    size_t outcomes[OUTCOMES];           /* how many have each */
};

struct cost_changes find_cost_changes(struct traced_run *const runs[SIDES], double threshold);
void cost_changes_free(struct cost_changes *changes);

/* Negative for a fall. */
static inline double cost_rise(struct cost_pair cost)
{
    return count_rise(cost.sides[SIDE_A], cost.sides[SIDE_B]);
}

static inline double cost_percent(struct cost_pair cost)
{
    return percent_of(cost_rise(cost), cost.sides[SIDE_A]);
}

static inline bool is_paired(const struct benchmark_change *change)
{
    return change->sides[SIDE_A] && change->sides[SIDE_B];
}

static inline struct source_place call_site(const struct caller_cost *calls)
{
    return calls->has_many_sites ? (struct source_place){0} : calls->site;
}
