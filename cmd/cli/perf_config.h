/* The keys of perf's configuration files that bear on decoding. */
#pragma once

#include <stdbool.h>

struct perf_config {
    bool mispredict_all; /* intel-pt.mispred-all */
    unsigned max_loops;  /* intel-pt.max-loops; 0 if not set */
    char *buildid_dir;   /* buildid.dir, or NULL */
};

/*
 * Reads $PERF_CONFIG alone, or else /etc/perfconfig and then ~/.perfconfig. As in perf, a fault in
 * a file is a warning.
 */
struct perf_config perf_config_load(void);
void perf_config_free(struct perf_config *config);
