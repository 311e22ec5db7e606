/* Trace errors, counted by cause. They are counted even when the options do not print them. */
#pragma once

#include "decoder/flow/step.h"

struct fault_tally {
    enum trace_fault fault;
    const struct map *map; /* of FAULT_NO_CODE: the first of its file; NULL if unmapped */
    uint64_t first_ip;
    uint64_t count;
};
