/* A host that is short of something, and the warnings that the code under test then gives. */
#pragma once

#include "decoder/base/host.h"

#include <sys/resource.h>

struct scarcity {
    int resource;
    struct rlimit before;
    struct host host, *previous_host;
    char said[512]; /* a line for each warning */
};

/* Caps an RLIMIT_* resource. End it before asserting anything, since the report needs it too. */
void scarcity_begin(struct scarcity *scarcity, int resource, rlim_t cap);
void scarcity_end(struct scarcity *scarcity);
