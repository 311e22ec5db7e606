/*
 * Long sequences of small numbers or of text, written side by side and read back one at a time.
 * What does not fit a fixed amount of memory is compressed into a temporary file.
 */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/base/hints.h"
#include "decoder/base/vector.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* A number takes two bytes, or else this mark and its two halves do. */
#define WIDE_NUMBER UINT16_MAX
#define WIDE_NUMBER_SIZE 6

struct extent {
    uint64_t offset;
    size_t size;
};

/* One sequence. A zeroed one is empty. It must not move once it has been written to. */
struct spill_stream {
    VECTOR(struct extent) extents;
    uint8_t *tail; /* what follows the extents */
    size_t tail_size, tail_capacity;
};

/* A zeroed one is empty. */
struct spill_file {
    FILE *file;
    uint64_t file_size;
    struct ZSTD_CCtx_s *compressor;
    uint8_t *compressed;
    VECTOR(struct spill_stream *) buffered; /* the streams that have a tail */
    size_t buffered_bytes;
    bool failed; /* then numbers have been lost */
    struct failure failure;
};

struct spill_reader {
    struct spill_file *spill;
    const struct spill_stream *stream;
    size_t next_extent;
    const uint8_t *at, *end;
    uint8_t *buffer;
};

void spill_make_room(struct spill_file *spill, struct spill_stream *stream);

/* A store of bytes may alias anything, and would make the compiler reload the stream. */
static inline void spill_put_half(struct spill_stream *stream, uint32_t half)
{
    *(uint16_t *)(void *)(stream->tail + stream->tail_size) = (uint16_t)half;
    stream->tail_size += sizeof(uint16_t);
}

static inline void spill_put(struct spill_file *spill, struct spill_stream *stream, uint32_t number)
{
    if (UNLIKELY(stream->tail_capacity - stream->tail_size < WIDE_NUMBER_SIZE))
        spill_make_room(spill, stream);
    if (UNLIKELY(number >= WIDE_NUMBER)) {
        spill_put_half(stream, WIDE_NUMBER);
        spill_put_half(stream, number >> 16);
    }
    spill_put_half(stream, number);
}

/* Streams are freed before their file, and after that neither is written to. */
void spill_stream_free(struct spill_stream *stream);
void spill_file_free(struct spill_file *spill);

/* False, with the cause, if anything that was written has been lost. */
static inline bool spill_file_check(const struct spill_file *spill, struct failure *failure)
{
    if (spill->failed)
        *failure = spill->failure;
    return !spill->failed;
}

struct spill_reader spill_read(struct spill_file *spill, const struct spill_stream *stream);
bool spill_reader_refill(struct spill_reader *reader);
void spill_reader_free(struct spill_reader *reader);

static inline uint32_t spill_next_half(struct spill_reader *reader)
{
    uint16_t half;

    memcpy(&half, reader->at, sizeof(half));
    reader->at += sizeof(half);
    return half;
}

/* False at the end, or if the file has failed. */
static inline bool spill_next(struct spill_reader *reader, uint32_t *number)
{
    if (reader->at == reader->end && !spill_reader_refill(reader))
        return false;
    *number = spill_next_half(reader);
    if (UNLIKELY(*number == WIDE_NUMBER)) {
        *number = spill_next_half(reader) << 16;
        *number |= spill_next_half(reader);
    }
    return true;
}
