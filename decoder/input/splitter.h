/* Cuts the data section of one file into records, and unpacks the compressed ones. */
#pragma once

#include "decoder/input/byte_source.h"
#include "decoder/input/recording.h"
#include "decoder/input/unpacker.h"

/* A record that has not been parsed. Its bytes last until the next one is cut. */
struct raw_record {
    struct bytes bytes;
    struct bytes payload; /* what follows AUXTRACE and TRACING_DATA */
    uint64_t offset;
    struct byte_source *source;
};

struct splitter {
    struct byte_source *source;
    uint64_t position;
    uint64_t last_offset; /* of the last stored record, which unpacked ones share */
    uint64_t end;         /* UINT64_MAX if it is wherever the bytes end */
    bool cut_short;       /* the bytes ended too soon */
    struct unpacker unpacker;
};

enum read_result splitter_next(struct splitter *splitter, struct raw_record *raw,
                               struct failure *failure);
void splitter_free(struct splitter *splitter);
