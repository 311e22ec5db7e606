/* Trace errors summed up by cause, each with what the user can do about it. */
#pragma once

#include "output/text.h"
#include "synth/session.h"

struct fault_report {
    const char *name; /* of the recording */
    bool is_raw;      /* bare packets, whose code comes from options */
    const struct fault_tally *tallies;
    size_t count;
};

/* Appends a few lines, the commonest cause first. They hold no control characters. */
void fault_summary_text(struct text *text, const struct fault_report *report);
