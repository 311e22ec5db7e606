/* Adds up what the copies of a source's code contributed to its coverage. */
#pragma once

#include "synth/analysis/coverage.h"

/* Leaves one entry for each line and function, in order. New names go to `strings`. */
void coverage_sum_up(struct covered_source *source, struct arena *strings);
