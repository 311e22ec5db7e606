/* Each format lets streams follow one another, as parallel compressors write them. */
#include "decoder/elf/decompress.h"

#include "decoder/files/temporary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

/* The largest drivers have several hundred MiB of DWARF. */
#define EXPANDED_SIZE_LIMIT ((size_t)1 << 30)
#define CHUNK_SIZE (64 << 10)
/* A dictionary of 128 MiB, which is also as much as zstd allows by itself, and the decoder. */
#define XZ_MEMORY_LIMIT (129 << 20)
#define WINDOW_TOO_LARGE "its window is past the limit of 128 MiB"
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

struct expansion {
    FILE *file;
    size_t size;
    const char *problem; /* other than damage */
    uint8_t chunk[CHUNK_SIZE];
};

/* Returns whether all of the input was sound. */
typedef bool expander(struct bytes input, struct expansion *output);

static bool keep_chunk(struct expansion *output, size_t size)
{
    output->size += size;
    if (output->size > EXPANDED_SIZE_LIMIT)
        output->problem = "it expands past the limit of 1 GiB";
    else if (fwrite(output->chunk, 1, size, output->file) != size)
        output->problem = strerror(errno);
    return !output->problem;
}

static bool is_gzip(struct bytes input)
{
    return input.size >= 2 && memcmp(input.data, "\x1f\x8b", 2) == 0;
}

static bool expand_gzip(struct bytes input, struct expansion *output)
{
    z_stream stream = {.next_in = input.data, .avail_in = (uInt)input.size};
    int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

    while (status == Z_OK) {
        stream.next_out = output->chunk;
        stream.avail_out = CHUNK_SIZE;
        status = inflate(&stream, Z_NO_FLUSH);
        if (!keep_chunk(output, CHUNK_SIZE - stream.avail_out))
            status = Z_ERRNO;
        if (status == Z_STREAM_END && is_gzip((struct bytes){stream.next_in, stream.avail_in}))
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static bool expand_xz(struct bytes input, struct expansion *output)
{
    lzma_stream stream = {.next_in = input.data, .avail_in = input.size};
    lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, LZMA_CONCATENATED);

    while (status == LZMA_OK) {
        stream.next_out = output->chunk;
        stream.avail_out = CHUNK_SIZE;
        status = lzma_code(&stream, LZMA_FINISH);
        if (!keep_chunk(output, CHUNK_SIZE - stream.avail_out))
            status = LZMA_BUF_ERROR;
    }
    if (status == LZMA_MEMLIMIT_ERROR)
        output->problem = WINDOW_TOO_LARGE;
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

static bool expand_zstd(struct bytes input, struct expansion *output)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer source = {input.data, input.size, 0};
    bool sound = stream != NULL;

    for (size_t wanted = 1; sound && (wanted || source.pos < source.size);) {
        ZSTD_outBuffer target = {output->chunk, CHUNK_SIZE, 0};

        wanted = ZSTD_decompressStream(stream, &target, &source);

        bool starved = wanted && !target.pos && source.pos == source.size;

        sound = !ZSTD_isError(wanted) && !starved && keep_chunk(output, target.pos);
        if (ZSTD_getErrorCode(wanted) == ZSTD_error_frameParameter_windowTooLarge)
            output->problem = WINDOW_TOO_LARGE;
    }
    ZSTD_freeDStream(stream);
    return sound;
}

static expander *expander_for(struct bytes input)
{
    if (input.size < 4 || input.size > EXPANDED_SIZE_LIMIT)
        return NULL;
    if (is_gzip(input))
        return expand_gzip;
    if (memcmp(input.data, "\3757zX", 4) == 0)
        return expand_xz;

    uint32_t magic = load_u32(input.data);
    bool is_skippable = (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;

    return magic == ZSTD_MAGICNUMBER || is_skippable ? expand_zstd : NULL;
}

const char *append_expanded(FILE *file, struct bytes compressed, size_t *total)
{
    expander *expand = expander_for(compressed);
    struct expansion output = {.file = file, .size = *total};

    if (!expand || !expand(compressed, &output))
        return output.problem ? output.problem : "it is damaged or cut short";
    *total = output.size;
    return NULL;
}

int open_written(expansion_writer *write_to, const void *source, const char *path)
{
    struct failure failure;
    FILE *file = temporary_file(&failure);
    int descriptor = file ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;

    if (descriptor < 0)
        abandon_if_out_of_descriptors(path);

    const char *problem = file ? write_to(file, source) : failure.message;

    if (!problem && fflush(file) != 0)
        problem = strerror(errno);
    if (file)
        fclose(file);
    if (!problem)
        return descriptor;
    warn_user("%s: cannot decompress: %s", path, problem);
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

static const char *write_whole(FILE *file, const void *compressed)
{
    return append_expanded(file, *(const struct bytes *)compressed, &(size_t){0});
}

int open_expanded(struct bytes compressed, const char *path)
{
    return expander_for(compressed) ? open_written(write_whole, &compressed, path) : -1;
}
