/* The causes of gaps in a profile or a timeline, as text. */
#pragma once

#include "decoder/input/recording.h"
#include "synth/analysis/profile.h"

/* The name of a cause in JSON, and a clause that explains it. */
const char *gap_key(enum trace_error error);
const char *gap_reason(enum trace_error error);

/* Gaps in the recording as a whole. No trace error marks them, and their length is unknown. */
struct recording_gaps {
    struct recording_gap {
        const char *key, *reason;
    } items[2];
    unsigned count;
};

/* A pipe's gaps are known only once it has been read. */
struct recording_gaps recording_gaps(const struct recording *recording);
/* What emulation left out, as a clause, or NULL. */
const char *omission_reason(enum omission omission);
