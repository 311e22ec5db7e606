/* What `report` and `export` open before they analyse a recording. */
#pragma once

#include "cmd/source.h"
#include "synth/analysis/analysis.h"

/* What is decoded only on demand. */
struct analysis_needs {
    bool cycles;
    bool events; /* PTWRITE and power */
};

/* Starts zeroed; the command line fills the options. */
struct analysis_run {
    struct source_options source_options;
    struct selection_options selection_options;

    struct source source;
    struct selection *selection;
    struct session_options session_options;
    struct analysis analysis;
};

#define ANALYSIS_GROUPS(run)                                                                       \
    SELECTION_GROUP(&(run)->selection_options), SOURCE_GROUPS(&(run)->source_options)

bool analysis_run_open(struct analysis_run *run, struct analysis_needs needs,
                       struct failure *failure);
/* Keeps only the options, so that it can be opened again. */
void analysis_run_reset(struct analysis_run *run);
/* Also takes a run that was never opened, or failed to open. */
void analysis_run_close(struct analysis_run *run);
