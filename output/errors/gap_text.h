/* Why a profile or a timeline has a gap. */
#pragma once

#include "decoder/input/recording.h"
#include "synth/analysis/profile.h"

/* A word for machines, and a clause for people. */
const char *gap_key(enum trace_fault fault);
const char *gap_reason(enum trace_fault fault);

/* What a recording lacks as a whole. No trace error marks these gaps, and nothing measures them. */
struct recording_gaps {
    struct recording_gap {
        const char *key, *reason;
    } items[2];
    unsigned count;
};

/* Of a pipe, they are known only once it has been read. */
struct recording_gaps recording_gaps(const struct recording *recording);
/* What emulation left out, as a clause, or NULL. */
const char *omission_reason(enum omission omission);
