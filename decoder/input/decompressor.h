/*
 * Takes records out of the COMPRESSED records of `perf record -z`. Together those hold one zstd
 * stream, so a record may begin in one and end in the next.
 */
#pragma once

#include "decoder/perf_data/codec.h"

#include <zstd.h>

/* A zeroed one is empty. */
struct decompressor {
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    bool has_more; /* not all of the input has come out */
    byte_vector output;
    size_t taken; /* of the output */
    uint64_t compressed_total, decompressed_total;
};

/* Both return NULL, or what is wrong. The record must last until all of it has been taken. */
const char *decompressor_add(struct decompressor *decompressor, struct bytes compressed_record);
/* Leaves `record` alone if no whole one is left. Its bytes last until the next call. */
const char *decompressor_take(struct decompressor *decompressor, struct bytes *record);

static inline bool decompressor_holds_part(const struct decompressor *decompressor)
{
    return decompressor->taken < decompressor->output.count;
}

void decompressor_free(struct decompressor *decompressor);
