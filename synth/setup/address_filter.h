/* The address filters that a trace was recorded with, which explain why it stops at a branch. */
#pragma once

#include "decoder/base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct address_range {
    uint64_t start, size; /* an offset in the file, or an address */
    char *path;           /* NULL for an address: the kernel's, or any in a raw trace */
    bool stops;           /* tracing stops inside the range, rather than outside it */
};

/* A zeroed filter has no ranges. */
struct address_filter {
    VECTOR(struct address_range) ranges;
};

/* Reads the kernel's syntax: "filter 0x1000/0x20@/bin/ls, stop 0xffffffff81000000/0x10". */
bool address_filter_parse(struct address_filter *filter, const char *text);
void address_filter_free(struct address_filter *filter);

/* For the code at `ip`, which lies at `offset` in a file. The kernel's `path` is NULL. */
bool address_filter_excludes(const struct address_filter *filter, uint64_t ip, const char *path,
                             uint64_t offset);
