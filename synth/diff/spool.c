#include "synth/diff/spool.h"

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

static void fail_on_file(struct spool *spool, const char *cause)
{
    spool->failed = true;
    fail(&spool->failure, "a temporary file: %s", cause);
}

static void write_extent(struct spool *spool, struct track *track)
{
    size_t size = ZSTD_compressCCtx(spool->compressor, spool->compressed, COMPRESSED_CAPACITY,
                                    track->tail, track->tail_size, FAST_LEVEL);

    if (ZSTD_isError(size)) {
        fail_on_file(spool, ZSTD_getErrorName(size));
    } else if (fwrite(spool->compressed, 1, size, spool->file) != size || fflush(spool->file)) {
        fail_on_file(spool, strerror(errno));
    } else {
        VECTOR_PUSH(track->extents, (struct extent){spool->file_size, size});
        spool->file_size += size;
    }
}

static void empty_tail(struct spool *spool, struct track *track)
{
    if (!spool->file && !spool->failed) {
        spool->file = temporary_file(&spool->failure);
        spool->failed = !spool->file;
        spool->compressor = ZSTD_createCCtx();
        spool->compressed = allocate(COMPRESSED_CAPACITY, 1);
    }
    if (!spool->failed && track->tail_size)
        write_extent(spool, track);
    track->tail_size = 0;
}

static void drop_tails(struct spool *spool)
{
    VECTOR_EACH (track, spool->buffered) {
        empty_tail(spool, *track);
        free((*track)->tail);
        (*track)->tail = NULL;
        (*track)->tail_capacity = 0;
    }
    spool->buffered.count = spool->buffered_bytes = 0;
}

void track_make_room(struct spool *spool, struct track *track)
{
    if (track->tail_capacity == LARGEST_TAIL) {
        empty_tail(spool, track);
        return;
    }
    if (spool->buffered_bytes > MEMORY_LIMIT)
        drop_tails(spool);
    if (!track->tail)
        VECTOR_PUSH(spool->buffered, track);

    size_t extra = track->tail ? track->tail_capacity : SMALLEST_TAIL;

    spool->buffered_bytes += extra;
    track->tail_capacity += extra;
    track->tail = reallocate(track->tail, track->tail_capacity, 1);
}

void track_free(struct track *track)
{
    VECTOR_FREE(track->extents);
    free(track->tail);
}

void spool_free(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    ZSTD_freeCCtx(spool->compressor);
    free(spool->compressed);
    VECTOR_FREE(spool->buffered);
}

struct track_reader track_read(struct spool *spool, const struct track *track)
{
    return (struct track_reader){.spool = spool, .track = track};
}

bool track_reader_refill(struct track_reader *reader)
{
    struct spool *spool = reader->spool;
    const struct track *track = reader->track;
    size_t index = reader->next_extent++;

    if (spool->failed || index > track->extents.count)
        return false;
    if (index == track->extents.count) {
        if (!track->tail_size)
            return false;
        reader->at = track->tail;
        reader->end = track->tail + track->tail_size;
        return true;
    }

    struct extent extent = track->extents.items[index];
    ssize_t got = pread(fileno(spool->file), spool->compressed, extent.size, (off_t)extent.offset);

    if (!reader->buffer)
        reader->buffer = allocate(LARGEST_TAIL, 1);

    size_t size = ZSTD_decompress(reader->buffer, LARGEST_TAIL, spool->compressed, extent.size);

    if (got != (ssize_t)extent.size || ZSTD_isError(size)) {
        fail_on_file(spool, "it cannot be read back");
        return false;
    }
    reader->at = reader->buffer;
    reader->end = reader->buffer + size;
    return true;
}

void track_reader_free(struct track_reader *reader)
{
    free(reader->buffer);
}
