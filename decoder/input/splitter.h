/* Cuts the data section of one file into records, and unpacks the compressed ones. */
#pragma once

#include "decoder/input/byte_source.h"
#include "decoder/input/recording.h"

#include <zstd.h>

/* Compressed data may grow by this factor, once past the allowance. */
#define EXPANSION_LIMIT 2000
#define EXPANSION_ALLOWANCE ((uint64_t)64 << 20)

/* A record that has not been parsed. Its bytes last until the next one is cut. */
struct raw_record {
    struct bytes bytes;
    struct bytes payload; /* what follows AUXTRACE and TRACING_DATA */
    uint64_t offset;
    struct byte_source *source;
};

/* All the COMPRESSED records of a file are one zstd stream, cut anywhere. */
struct unpacker {
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    bool drained;    /* all of the input has come out */
    uint64_t offset; /* of the record that the input is from */
    byte_vector output;
    size_t taken; /* of the output */
    uint64_t packed_total, unpacked_total;
};

struct splitter {
    struct byte_source *source;
    uint64_t position;
    uint64_t end;   /* UINT64_MAX if it is wherever the bytes end */
    bool cut_short; /* the bytes ended too soon */
    struct unpacker unpacker;
};

enum read_result splitter_next(struct splitter *splitter, struct raw_record *raw,
                               struct failure *failure);
void splitter_free(struct splitter *splitter);
