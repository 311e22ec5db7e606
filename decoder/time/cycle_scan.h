/*
 * Adds up the CYC packets in the trace ahead. Calibration reads nearly every packet before the
 * decoder does, so this is the quick way through the usual ones.
 */
#pragma once

#include "decoder/packet/iterator.h"

struct cycle_scan {
    struct packet_iterator packets;
    uint64_t cycles; /* in the packets passed so far */
    bool after_cyc;  /* the last of them is a CYC */
};

/*
 * Passes over short TNTs, TIPs of up to six bytes of address and CYCs of up to two bytes. Stops
 * before any other packet, near the end, and at once inside a PEBS block. `after_cyc` is
 * unspecified if it stops before a CYC.
 */
void cycle_scan_frequent(struct cycle_scan *scan);
