/*
 * Long sequences of small numbers, written side by side and read back one at a time. What does not
 * fit a fixed amount of memory is compressed into a temporary file.
 */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/base/varint.h"
#include "decoder/base/vector.h"

#include <stdint.h>
#include <stdio.h>

struct extent {
    uint64_t offset;
    size_t size;
};

/* One sequence. A zeroed one is empty. It must not move once it has been written to. */
struct track {
    VECTOR(struct extent) extents;
    uint8_t *tail; /* what follows the extents */
    size_t tail_size, tail_capacity;
};

/* A zeroed one is empty. */
struct spool {
    FILE *file;
    uint64_t file_size;
    struct ZSTD_CCtx_s *compressor;
    uint8_t *compressed;
    VECTOR(struct track *) buffered; /* the tracks that have a tail */
    size_t buffered_bytes;
    bool failed; /* then numbers have been lost */
    struct failure failure;
};

struct track_reader {
    struct spool *spool;
    const struct track *track;
    size_t next_extent;
    const uint8_t *at, *end;
    uint8_t *buffer;
};

void track_make_room(struct spool *spool, struct track *track);

static inline void track_put(struct spool *spool, struct track *track, uint32_t number)
{
    if (track->tail_capacity - track->tail_size < LONGEST_VARINT)
        track_make_room(spool, track);
    track->tail_size += put_varint(track->tail + track->tail_size, number);
}

/* Tracks are freed before their spool, and after that neither is written to. */
void track_free(struct track *track);
void spool_free(struct spool *spool);

struct track_reader track_read(struct spool *spool, const struct track *track);
bool track_reader_refill(struct track_reader *reader);
void track_reader_free(struct track_reader *reader);

/* False at the end, or if the spool has failed. */
static inline bool track_next(struct track_reader *reader, uint32_t *number)
{
    if (reader->at == reader->end && !track_reader_refill(reader))
        return false;

    uint32_t byte = *reader->at++, value = byte & 0x7f;

    for (unsigned shift = 7; byte & 0x80; shift += 7) {
        byte = *reader->at++;
        value |= (byte & 0x7f) << shift;
    }
    *number = value;
    return true;
}
