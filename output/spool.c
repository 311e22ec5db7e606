#include "output/spool.h"

#include "output/batch_writer.h"

#include <errno.h>
#include <unistd.h>

void spool_append(struct spool *spool, size_t stream, const void *data, size_t size)
{
    while (spool->streams.count <= stream)
        VECTOR_PUSH(spool->streams, (struct spool_stream){0});
    text_append(&spool->streams.items[stream].recent, data, size);
    spool->held += size;
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

/* Returns 0 or an errno. */
static int move_to_file(struct spool *spool)
{
    if (!spool->file) {
        char *path = format_string("%s/pttool-XXXXXX", temporary_folder());
        int descriptor = mkstemp(path);

        if (descriptor >= 0 && unlink(path) == 0)
            spool->file = fdopen(descriptor, "w+");
        free(path);
        if (!spool->file)
            return errno;
    }
    VECTOR_EACH (stream, spool->streams) {
        size_t size = stream->recent.size;
        int error = write_fully(fileno(spool->file), stream->recent.data, size);

        if (error)
            return error;
        if (size)
            VECTOR_PUSH(stream->extents, (struct spool_extent){spool->file_size, size});
        spool->file_size += size;
        text_free(&stream->recent);
    }
    spool->held = 0;
    return 0;
}

bool spool_limit(struct spool *spool, size_t budget, struct failure *failure)
{
    int error = spool->held > budget ? move_to_file(spool) : 0;

    return !error || fail(failure, "%s: cannot write a temporary file: %s", temporary_folder(),
                          strerror(error));
}

bool spool_is_empty(const struct spool *spool, size_t stream)
{
    const struct spool_stream *own = &spool->streams.items[stream];

    return !own->extents.count && !own->recent.size;
}

int spool_write_out(const struct spool *spool, size_t stream, int descriptor)
{
    const struct spool_stream *own = &spool->streams.items[stream];
    struct text buffer = {0};
    int error = 0;

    for (size_t index = 0; index < own->extents.count && !error; index++) {
        struct spool_extent extent = own->extents.items[index];
        char *data = text_reserve(&buffer, extent.size);

        if (pread(fileno(spool->file), data, extent.size, (off_t)extent.offset) ==
            (ssize_t)extent.size)
            error = write_fully(descriptor, data, extent.size);
        else
            error = EIO;
    }
    text_free(&buffer);
    return error ? error : write_fully(descriptor, own->recent.data, own->recent.size);
}

void spool_free(struct spool *spool)
{
    VECTOR_EACH (stream, spool->streams) {
        VECTOR_FREE(stream->extents);
        text_free(&stream->recent);
    }
    VECTOR_FREE(spool->streams);
    if (spool->file)
        fclose(spool->file);
}
