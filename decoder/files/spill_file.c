#include "decoder/files/spill_file.h"

#include "decoder/files/temporary_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum {
    SMALLEST_TAIL = 64,
    LARGEST_TAIL = 256 << 10,
    COMPRESSED_CAPACITY = ZSTD_COMPRESSBOUND(LARGEST_TAIL),
    MEMORY_LIMIT = 8 << 20,
    FAST_LEVEL = 1,
};

static void fail_on_file(struct spill_file *spill, const char *cause)
{
    spill->failed = true;
    fail(&spill->failure, "a temporary file: %s", cause);
}

static void write_extent(struct spill_file *spill, struct spill_stream *stream)
{
    size_t size = ZSTD_compressCCtx(spill->compressor, spill->compressed, COMPRESSED_CAPACITY,
                                    stream->tail, stream->tail_size, FAST_LEVEL);

    if (ZSTD_isError(size)) {
        fail_on_file(spill, ZSTD_getErrorName(size));
    } else if (fwrite(spill->compressed, 1, size, spill->file) != size || fflush(spill->file)) {
        fail_on_file(spill, strerror(errno));
    } else {
        VECTOR_PUSH(stream->extents, (struct extent){spill->file_size, size});
        spill->file_size += size;
    }
}

static void empty_tail(struct spill_file *spill, struct spill_stream *stream)
{
    if (!spill->file && !spill->failed) {
        spill->file = temporary_file(&spill->failure);
        spill->failed = !spill->file;
        spill->compressor = ZSTD_createCCtx();
        spill->compressed = allocate(COMPRESSED_CAPACITY, 1);
    }
    if (!spill->failed && stream->tail_size)
        write_extent(spill, stream);
    stream->tail_size = 0;
}

static void drop_tails(struct spill_file *spill)
{
    VECTOR_EACH (stream, spill->buffered) {
        empty_tail(spill, *stream);
        free((*stream)->tail);
        (*stream)->tail = NULL;
        (*stream)->tail_capacity = 0;
    }
    spill->buffered.count = spill->buffered_bytes = 0;
}

void spill_make_room(struct spill_file *spill, struct spill_stream *stream)
{
    if (stream->tail_capacity == LARGEST_TAIL) {
        empty_tail(spill, stream);
        return;
    }
    if (spill->buffered_bytes > MEMORY_LIMIT)
        drop_tails(spill);
    if (!stream->tail)
        VECTOR_PUSH(spill->buffered, stream);

    size_t extra = stream->tail ? stream->tail_capacity : SMALLEST_TAIL;

    spill->buffered_bytes += extra;
    stream->tail_capacity += extra;
    stream->tail = reallocate(stream->tail, stream->tail_capacity, 1);
}

void spill_stream_free(struct spill_stream *stream)
{
    VECTOR_FREE(stream->extents);
    free(stream->tail);
}

void spill_file_free(struct spill_file *spill)
{
    if (spill->file)
        fclose(spill->file);
    ZSTD_freeCCtx(spill->compressor);
    free(spill->compressed);
    VECTOR_FREE(spill->buffered);
}

struct spill_reader spill_read(struct spill_file *spill, const struct spill_stream *stream)
{
    return (struct spill_reader){.spill = spill, .stream = stream};
}

bool spill_reader_refill(struct spill_reader *reader)
{
    struct spill_file *spill = reader->spill;
    const struct spill_stream *stream = reader->stream;
    size_t index = reader->next_extent++;

    if (spill->failed || index > stream->extents.count)
        return false;
    if (index == stream->extents.count) {
        if (!stream->tail_size)
            return false;
        reader->at = stream->tail;
        reader->end = stream->tail + stream->tail_size;
        return true;
    }

    struct extent extent = stream->extents.items[index];
    ssize_t got = pread(fileno(spill->file), spill->compressed, extent.size, (off_t)extent.offset);

    if (!reader->buffer)
        reader->buffer = allocate(LARGEST_TAIL, 1);

    size_t size = ZSTD_decompress(reader->buffer, LARGEST_TAIL, spill->compressed, extent.size);

    if (got != (ssize_t)extent.size || ZSTD_isError(size)) {
        fail_on_file(spill, "it cannot be read back");
        return false;
    }
    reader->at = reader->buffer;
    reader->end = reader->buffer + size;
    return true;
}

void spill_reader_free(struct spill_reader *reader)
{
    free(reader->buffer);
}
