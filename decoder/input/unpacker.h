/*
 * Takes records out of the COMPRESSED records of a file, which are one zstd stream, cut anywhere.
 */
#pragma once

#include "decoder/perf_data/codec.h"

#include <zstd.h>

/* A zeroed one is empty. */
struct unpacker {
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    bool has_more; /* not all of the input has come out */
    byte_vector output;
    size_t taken; /* of the output */
    uint64_t packed_total, unpacked_total;
};

/* These two return a fault, or NULL. The record must last until all of it has been taken. */
const char *unpacker_add(struct unpacker *unpacker, struct bytes compressed_record);
/* Leaves `record` alone if no whole one is left. Its bytes last until the next call. */
const char *unpacker_take(struct unpacker *unpacker, struct bytes *record);

static inline bool unpacker_holds_part(const struct unpacker *unpacker)
{
    return unpacker->taken < unpacker->output.count;
}

void unpacker_free(struct unpacker *unpacker);
