/*
 * The value of --time: "START,END [START,END...]" in seconds, or "P%", "P%/N,..." or "P%-Q%,...".
 */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/base/vector.h"

#include <stdint.h>

struct time_range {
    uint64_t start, end; /* nanoseconds, inclusive; 0 leaves that side open */
};

typedef VECTOR(struct time_range) time_range_list;

/*
 * Appends the ranges. Percentages are of `recorded`, and `relative` seconds count from its start.
 */
bool time_ranges_parse(const char *text, struct time_range recorded, bool relative,
                       time_range_list *ranges, struct failure *failure);

/* Whether the text means nothing without the times of the recording. */
bool time_ranges_need_recording(const char *text, bool relative);
