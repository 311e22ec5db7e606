/* A line on stderr that shows the progress of a long command, if stderr is a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool enabled, visible;
    uint64_t started, next_update; /* milliseconds */
};

struct progress progress_begin(void);
/* `self` is a struct progress. The counts are bytes, and the total is 0 if it is unknown. */
void progress_update(void *self, uint64_t done, uint64_t total);
/* Wipes the line, so that something else can be printed. */
void progress_clear(struct progress *progress);
