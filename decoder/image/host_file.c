#include "decoder/image/host_file.h"

#include "decoder/base/alloc.h"

#include <ctype.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#define CHUNK_SIZE (32 << 10)
#define XZ_MEMORY_LIMIT (128 << 20)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

bool is_regular_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

int open_regular_file(const char *path)
{
    return is_regular_file(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

FILE *open_text_file(const char *path)
{
    int descriptor = open_regular_file(path);

    return descriptor < 0 ? NULL : fdopen(descriptor, "r");
}

bool read_trimmed_line(FILE *stream, char **line, size_t *capacity)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    ssize_t length = getline(line, capacity, stream);

    if (length < 0)
        return false;
    while (length > 0 && isspace((unsigned char)(*line)[length - 1]))
        (*line)[--length] = '\0';
    if (starts_with(*line, byte_order_mark))
        memmove(*line, *line + 3, (size_t)length - 2);
    return true;
}

static bool append(int descriptor, const void *data, size_t size)
{
    return write(descriptor, data, size) == (ssize_t)size &&
           lseek(descriptor, 0, SEEK_CUR) <= EXPANDED_SIZE_LIMIT;
}

static bool copy_plain(struct bytes input, int output)
{
    return append(output, input.data, input.size);
}

static bool expand_gzip(struct bytes input, int output)
{
    uint8_t chunk[CHUNK_SIZE];
    z_stream stream = {.next_in = input.data, .avail_in = (uInt)input.size};
    int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

    while (status == Z_OK) {
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = inflate(&stream, Z_NO_FLUSH);
        if (!append(output, chunk, sizeof(chunk) - stream.avail_out))
            status = Z_ERRNO;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static bool expand_xz(struct bytes input, int output)
{
    uint8_t chunk[CHUNK_SIZE];
    lzma_stream stream = {.next_in = input.data, .avail_in = input.size};
    lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);

    while (status == LZMA_OK) {
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = lzma_code(&stream, LZMA_FINISH);
        if (!append(output, chunk, sizeof(chunk) - stream.avail_out))
            status = LZMA_BUF_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

static bool expand_zstd(struct bytes input, int output)
{
    uint8_t chunk[CHUNK_SIZE];
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer source = {input.data, input.size, 0};
    size_t wanted = 1;

    while (stream && wanted) {
        ZSTD_outBuffer target = {chunk, sizeof(chunk), 0};

        wanted = ZSTD_decompressStream(stream, &target, &source);
        if (ZSTD_isError(wanted) || (wanted && !target.pos && source.pos == source.size))
            break;
        if (!append(output, chunk, target.pos)) {
            wanted = 1;
            break;
        }
    }
    ZSTD_freeDStream(stream);
    return wanted == 0;
}

static int open_filled(struct bytes input, bool (*fill)(struct bytes input, int output))
{
    int descriptor = memfd_create("pttool", MFD_CLOEXEC);

    if (descriptor < 0 || fill(input, descriptor))
        return descriptor;
    close(descriptor);
    return -1;
}

int open_bytes(struct bytes bytes)
{
    return open_filled(bytes, copy_plain);
}

int open_expanded(struct bytes compressed)
{
    if (compressed.size < 4 || compressed.size > EXPANDED_SIZE_LIMIT)
        return -1;
    if (memcmp(compressed.data, "\x1f\x8b", 2) == 0)
        return open_filled(compressed, expand_gzip);
    if (memcmp(compressed.data, "\3757zX", 4) == 0)
        return open_filled(compressed, expand_xz);
    if (load_u32(compressed.data) == ZSTD_MAGICNUMBER)
        return open_filled(compressed, expand_zstd);
    return -1;
}

char *path_under(const char *root, const char *path)
{
    return format_string("%s%s%s", root, *root && *path != '/' ? "/" : "", path);
}

const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *path_beside(const char *path, const char *name)
{
    return format_string("%.*s%s", (int)(path_last_part(path) - path), path, name);
}
