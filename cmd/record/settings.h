/* What to record under emulation, and where to put it. */
#pragma once

#include <stdbool.h>

struct emulation {
    const char *output;
    char *const *command;           /* ends with NULL */
    const char *recorder;           /* its name and version, for the header */
    const char *build_id_directory; /* NULL for the default */
    bool cycle_accurate;
    bool quiet; /* warnings are still printed */
};
