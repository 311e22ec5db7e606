/*
 * The counts of a run that is being captured. Only at the end is it known which of them share a
 * name.
 */
#pragma once

#include "synth/diff/run.h"

struct raw_count {
    struct run_count count; /* without its `which` */
    /* What may tell it from others of its name. Each may be NULL. */
    const char *program, *signature, *source;
};

/* Zeroed but for the run, it is empty. */
struct raw_counts {
    struct traced_run *run;
    VECTOR(struct raw_count *) entries;
};

/* The count and the entry's strings live as long as the run. Equal entries add up in the end. */
struct run_count *raw_counts_add(struct raw_counts *raw_counts, struct raw_count entry);
/* Gives the run its counts. */
void raw_counts_finish(const struct raw_counts *raw_counts);
void raw_counts_free(struct raw_counts *raw_counts);
