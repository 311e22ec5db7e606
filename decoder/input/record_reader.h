/* Reads the data section of one file as raw records, including those inside COMPRESSED ones. */
#pragma once

#include "decoder/input/byte_source.h"
#include "decoder/input/decompressor.h"
#include "decoder/input/read_result.h"
#include "decoder/input/trace_store.h"

/* A record that has not been parsed. Its bytes last until the next one is read. */
struct raw_record {
    struct bytes bytes;
    struct bytes payload; /* what follows AUXTRACE and TRACING_DATA */
    uint64_t offset;
    struct byte_source *source;
};

/* An AUXTRACE record of a pipe, whose trace is too long to buffer and goes straight to a file. */
struct long_record {
    byte_vector bytes;
    uint64_t offset, end;
    FILE *file; /* NULL unless one is being read */
};

struct record_reader {
    struct byte_source *source;
    struct trace_store *store;
    uint64_t position;
    uint64_t last_offset; /* of the last record in the file; decompressed ones share it */
    uint64_t end;         /* UINT64_MAX if it is wherever the bytes end */
    bool cut_short;       /* the bytes ended too soon */
    struct decompressor decompressor;
    struct long_record long_record;
};

enum read_result record_reader_next(struct record_reader *reader, struct raw_record *raw,
                                    struct failure *failure);
void record_reader_free(struct record_reader *reader);
