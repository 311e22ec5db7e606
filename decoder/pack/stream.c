#include "decoder/pack/stream.h"

#include "decoder/base/alloc.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_MAGIC "\x1f\x8b"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define BUFFER_SIZE (256 << 10)
/* tar fills its last record with zeros, but never with this many. */
#define TRAILER_LIMIT (16 << 20)

#define DAMAGED "the pack is damaged"
#define NO_MEMORY "there is no memory to unpack it"

struct pack_stream {
    int descriptor;
    const char *name;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *zstd;
    z_stream gzip;
    ZSTD_inBuffer input; /* of either format, in the buffer */
    uint64_t position;
    bool is_gzip, is_broken;
    bool is_checked; /* a frame has just ended, and its checksum is right */
    uint8_t buffer[BUFFER_SIZE];
};

static bool may_begin_with(struct bytes bytes, const char *magic)
{
    size_t size = bytes.size < strlen(magic) ? bytes.size : strlen(magic);

    return size && memcmp(bytes.data, magic, size) == 0;
}

bool begins_like_pack(struct bytes beginning)
{
    return may_begin_with(beginning, ZSTD_MAGIC) || may_begin_with(beginning, GZIP_MAGIC);
}

struct pack_stream *pack_stream_open(int descriptor, const char *name)
{
    struct pack_stream *stream = NEW(struct pack_stream);

    stream->descriptor = descriptor;
    stream->name = name;
    return stream;
}

void pack_stream_close(struct pack_stream *stream)
{
    ZSTD_freeCCtx(stream->compressor);
    ZSTD_freeDCtx(stream->zstd);
    inflateEnd(&stream->gzip);
    close(stream->descriptor);
    free(stream);
}

static bool fail_to_write(const struct pack_stream *stream, const char *cause,
                          struct failure *failure)
{
    return fail(failure, "%s: cannot write: %s", stream->name, cause);
}

static bool write_buffer(const struct pack_stream *stream, size_t size, struct failure *failure)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(stream->descriptor, stream->buffer + done, size - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return fail_to_write(stream, strerror(errno), failure);
    }
    return true;
}

static bool compress_bytes(struct pack_stream *stream, struct bytes bytes,
                           ZSTD_EndDirective directive, struct failure *failure)
{
    ZSTD_inBuffer input = {bytes.data, bytes.size, 0};
    size_t left;

    if (!stream->compressor) {
        stream->compressor = ZSTD_createCCtx();
        if (!stream->compressor)
            return fail_to_write(stream, strerror(ENOMEM), failure);
        ZSTD_CCtx_setParameter(stream->compressor, ZSTD_c_checksumFlag, true);
    }
    do {
        ZSTD_outBuffer output = {stream->buffer, sizeof(stream->buffer), 0};

        left = ZSTD_compressStream2(stream->compressor, &output, &input, directive);
        if (ZSTD_isError(left))
            return fail_to_write(stream, ZSTD_getErrorName(left), failure);
        if (!write_buffer(stream, output.pos, failure))
            return false;
    } while (input.pos < input.size || (directive == ZSTD_e_end && left));
    return true;
}

bool pack_stream_write(struct pack_stream *stream, struct bytes bytes, struct failure *failure)
{
    return !bytes.size || compress_bytes(stream, bytes, ZSTD_e_continue, failure);
}

bool pack_stream_finish_writing(struct pack_stream *stream, struct failure *failure)
{
    return compress_bytes(stream, (struct bytes){0}, ZSTD_e_end, failure);
}

/* Each of these returns NULL, or what went wrong. */

static const char *read_input(struct pack_stream *stream)
{
    ssize_t count =
        TEMP_FAILURE_RETRY(read(stream->descriptor, stream->buffer, sizeof(stream->buffer)));

    if (count <= 0)
        return count ? strerror(errno) : "the pack is cut short";
    if (!stream->position)
        stream->is_gzip = may_begin_with((struct bytes){stream->buffer, 1}, GZIP_MAGIC);
    stream->input = (ZSTD_inBuffer){stream->buffer, (size_t)count, 0};
    stream->position += (uint64_t)count;
    return NULL;
}

static const char *expand_gzip(struct pack_stream *stream, ZSTD_outBuffer *output)
{
    z_stream *gzip = &stream->gzip;

    if (!gzip->state && inflateInit2(gzip, GZIP_WINDOW_BITS) != Z_OK)
        return NO_MEMORY;
    gzip->next_in = stream->buffer + stream->input.pos;
    gzip->avail_in = (uInt)(stream->input.size - stream->input.pos);
    gzip->next_out = (uint8_t *)output->dst + output->pos;
    gzip->avail_out = (uInt)(output->size - output->pos);

    int status = inflate(gzip, Z_NO_FLUSH);

    stream->input.pos = stream->input.size - gzip->avail_in;
    output->pos = output->size - gzip->avail_out;
    stream->is_checked = status == Z_STREAM_END;
    if (stream->is_checked)
        status = inflateReset(gzip);
    if (status == Z_MEM_ERROR)
        return NO_MEMORY;
    return status == Z_OK || status == Z_BUF_ERROR ? NULL : DAMAGED;
}

static const char *expand_zstd(struct pack_stream *stream, ZSTD_outBuffer *output)
{
    if (!stream->zstd)
        stream->zstd = ZSTD_createDCtx();
    if (!stream->zstd)
        return NO_MEMORY;

    size_t status = ZSTD_decompressStream(stream->zstd, output, &stream->input);

    stream->is_checked = status == 0;
    switch (ZSTD_getErrorCode(status)) {
    case ZSTD_error_no_error:
        return NULL;
    case ZSTD_error_frameParameter_windowTooLarge:
        return "its zstd window is past the limit of 128 MiB";
    case ZSTD_error_memory_allocation:
        return NO_MEMORY;
    default:
        return DAMAGED;
    }
}

/* Neither library takes the last byte of a frame before it has given out all that is in it. */
static const char *expand(struct pack_stream *stream, ZSTD_outBuffer *output)
{
    const char *problem = stream->input.pos == stream->input.size ? read_input(stream) : NULL;

    if (problem)
        return problem;
    return stream->is_gzip ? expand_gzip(stream, output) : expand_zstd(stream, output);
}

static bool end_read(struct pack_stream *stream, const char *problem, struct failure *failure)
{
    stream->is_broken = problem;
    return !problem || fail(failure, "%s: %s", stream->name, problem);
}

bool pack_stream_read(struct pack_stream *stream, void *buffer, size_t size,
                      struct failure *failure)
{
    ZSTD_outBuffer output = {buffer, size, 0};
    const char *problem = NULL;

    while (!problem && output.pos < size)
        problem = expand(stream, &output);
    return end_read(stream, problem, failure);
}

bool pack_stream_finish_reading(struct pack_stream *stream, struct failure *failure)
{
    const char *problem = NULL;
    uint8_t rest[8 << 10];

    for (size_t size = 0; !problem && !stream->is_checked;) {
        ZSTD_outBuffer output = {rest, sizeof(rest), 0};

        problem = size < TRAILER_LIMIT ? expand(stream, &output) : DAMAGED;
        size += output.pos;
    }
    return end_read(stream, problem, failure);
}

uint64_t pack_stream_position(const struct pack_stream *stream)
{
    return stream->position;
}

bool pack_stream_is_broken(const struct pack_stream *stream)
{
    return stream->is_broken;
}

bool pack_stream_is_gzip(const struct pack_stream *stream)
{
    return stream->is_gzip;
}
