/* Compares two runs, by their flow or by their counts. */
#pragma once

#include "synth/diff/run.h"

enum {
    SIDE_A,
    SIDE_B,
    SIDES,
};

enum {
    CONTEXT_STEPS = 5
};

enum verdict {
    VERDICT_SAME,
    VERDICT_DIFFERENT,
    VERDICT_UNKNOWN,
};

struct edge_list {
    const struct run_edge *edges[CONTEXT_STEPS];
    size_t count;
};

/* Where a thread first goes different ways. */
struct divergence {
    size_t thread;
    uint64_t common_steps;
    const struct run_location *location;
    VECTOR(const struct run_location *) callers; /* where each one called from, outermost first */
    struct edge_list before, after[SIDES];
};

/* A function whose counts differ. */
struct change {
    const char *library, *name, *which;
    uint64_t calls[SIDES], instructions[SIDES];
    double percent; /* the larger of the two changes, against side A; infinite from zero */
    bool exceeds;   /* the threshold, even after the allowance */
};

struct comparison {
    struct traced_run *runs[SIDES];
    bool by_function;
    double threshold; /* percent */

    /* Results. */
    enum verdict verdict;
    size_t differing_threads; /* if there are any, the divergence is of the first */
    struct divergence divergence;
    /* Of VERDICT_UNKNOWN by flow: the first thread in doubt, and how far it is known to agree. */
    size_t unknown_thread;
    uint64_t agreed_steps;
    /* Those that exceed the threshold first, then the largest. Empty if trace was lost. */
    VECTOR(struct change) changes;
    size_t exceeding_changes;
    bool others_differ; /* COUNT_OTHERS exceeds it, which is no proof either way */
};

bool compare_runs(struct comparison *comparison, struct failure *failure);
/* The percentage of instructions that were compared, on the side with less. NAN if neither knows.
 */
double comparison_share(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* NULL if the side has no such thread. */
const struct run_thread *comparison_thread(const struct comparison *comparison, unsigned side,
                                           size_t thread);
