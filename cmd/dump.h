/* `pttool dump`, which `script -D` runs too. */
#pragma once

#include "cmd/trace_walk.h"

/* A zeroed one shows every record and packet. */
struct dump_options {
    struct walk_options walk;
    uint64_t file_offset;
    bool hex, no_packets;
};

/* Opens the input and prints it. Returns the exit status. */
int dump_recording(const struct source_options *input, const struct dump_options *options);
