/* Counts the cycles in the trace ahead, without decoding its branches. */
#pragma once

#include "decoder/packet/iterator.h"

/* A stretch of trace that is being read, and what the part before `at` has shown. */
struct cycle_scan {
    struct packet_iterator packets;
    uint64_t cycles;
    bool after_cyc;
};

/*
 * Passes over short TNTs, TIPs of up to six bytes of address and CYCs of up to two bytes. Stops
 * before any other packet, near the end, and at once inside a PEBS block. `after_cyc` is
 * unspecified if it stops before a CYC.
 */
void cycle_scan_frequent(struct cycle_scan *scan);
