/* A private temporary folder that goes away with the process, however that ends. */
#pragma once

#include "decoder/base/failure.h"

#include <sys/types.h>

/* Zeroed when there is none. */
struct scratch {
    char *path;
    pid_t janitor; /* a child that removes the folder when `lifeline` closes */
    int lifeline;
};

/* Under $TMPDIR, or else /tmp. */
bool scratch_make(struct scratch *scratch, struct failure *failure);
void scratch_remove(struct scratch *scratch);
