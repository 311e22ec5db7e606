/* Recordings that are large in one way each. They are written as a stream, in little memory. */
#pragma once

#include "tests/support/recording_builder.h"

struct large {
    struct recording_builder settings; /* only its configuration, clock and features */
    struct writer *writer;
    struct bytes code; /* of the program */
    uint32_t count;    /* of whatever there is much of */
};

/* Adds an event with ids from `first_id` on. */
void large_add_event(struct large *large, uint32_t type, uint64_t first_id, uint32_t id_count);

/* traces.c. These also write the program that ran, as "app". */
void large_processes(struct large *large);
void large_threads(struct large *large);
void large_cpus(struct large *large);
void large_trace_number(struct large *large);
void large_call_depth(struct large *large);
void large_call_tree(struct large *large);
void large_buffers(struct large *large);
void large_blocks(struct large *large);
