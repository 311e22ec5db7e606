/*
 * Every version of the bytes that text pokes have written over files. One thread adds while any
 * number read.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/files/spill_arena.h"

struct dso;

/* A zeroed one is empty. */
struct patches {
    const struct patched_line *_Atomic *buckets;
    struct spill_arena store;
    uint32_t version;
};

/* Returns the new version, which is never zero. */
uint32_t patches_add(struct patches *patches, const struct dso *file, uint64_t offset,
                     struct bytes bytes);
/* Lays the patches up to `version` over bytes that were read from the file. */
void patches_apply(const struct patches *patches, uint32_t version, const struct dso *file,
                   uint64_t offset, uint8_t *bytes, size_t size);
void patches_free(struct patches *patches);
