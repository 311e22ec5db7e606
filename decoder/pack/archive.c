#include "decoder/pack/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tar.h>
#include <unistd.h>

#define BLOCK_SIZE 512
#define STREAM_BUFFER_SIZE (256 << 10)
/* Larger sizes are stored in binary, with the top bit of the field set. */
#define OCTAL_SIZE_LIMIT (UINT64_C(1) << 33)
#define BINARY_MARK 0x80

/* POSIX ustar. */
struct header {
    char name[MEMBER_NAME_SIZE], mode[8], owner[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[TMAGLEN], version[TVERSLEN], unused[80], folder[155], padding[12];
};

_Static_assert(sizeof(struct header) == BLOCK_SIZE, "a header is one block");

struct archive archive_open(int descriptor, const char *name, bool for_writing)
{
    /* Higher levels take twice as long over trace, and gain little. */
    struct archive archive = {gzdopen(descriptor, for_writing ? "wb3" : "rb"), name};

    if (archive.stream)
        gzbuffer(archive.stream, STREAM_BUFFER_SIZE);
    else if (descriptor >= 0)
        close(descriptor);
    return archive;
}

void archive_close(struct archive *archive)
{
    gzclose(archive->stream);
    archive->stream = NULL;
}

static unsigned checksum_of(struct header header)
{
    unsigned sum = 0;

    memset(header.checksum, ' ', sizeof(header.checksum));
    for (size_t at = 0; at < sizeof(header); at++)
        sum += ((const uint8_t *)&header)[at];
    return sum;
}

static size_t padding_after(uint64_t size)
{
    return (size_t)(-size % BLOCK_SIZE);
}

static bool fail_to_write(const struct archive *archive, struct failure *failure)
{
    return fail(failure, "%s: cannot write: %s", archive->name, strerror(errno));
}

bool archive_write(struct archive *archive, struct bytes bytes, struct failure *failure)
{
    return gzfwrite(bytes.data, 1, bytes.size, archive->stream) == bytes.size ||
           fail_to_write(archive, failure);
}

bool archive_write_header(struct archive *archive, const char *name, uint64_t size,
                          struct failure *failure)
{
    /* No owner and no time, so that the same input gives the same pack. */
    struct header header = {.mode = "0000644",
                            .owner = "0000000",
                            .group = "0000000",
                            .time = "00000000000",
                            .type = REGTYPE,
                            .magic = TMAGIC,
                            .version = {'0', '0'}};

    memcpy(header.name, name, strnlen(name, sizeof(header.name)));
    if (size < OCTAL_SIZE_LIMIT) {
        snprintf(header.size, sizeof(header.size), "%011" PRIo64, size);
    } else {
        header.size[0] = (char)BINARY_MARK;
        memcpy(header.size + 4, &(uint64_t){__builtin_bswap64(size)}, 8);
    }
    snprintf(header.checksum, sizeof(header.checksum), "%07o", checksum_of(header) & 07777777);
    return archive_write(archive, (struct bytes){(const uint8_t *)&header, sizeof(header)},
                         failure);
}

static bool write_zeros(struct archive *archive, size_t size, struct failure *failure)
{
    static const uint8_t zeros[2 * BLOCK_SIZE];

    return archive_write(archive, (struct bytes){zeros, size}, failure);
}

bool archive_write_padding(struct archive *archive, uint64_t size, struct failure *failure)
{
    return write_zeros(archive, padding_after(size), failure);
}

bool archive_finish_writing(struct archive *archive, struct failure *failure)
{
    if (!write_zeros(archive, 2 * BLOCK_SIZE, failure))
        return false;

    int status = gzclose(archive->stream);

    archive->stream = NULL;
    return status == Z_OK || fail_to_write(archive, failure);
}

static bool fail_to_read(const struct archive *archive, struct failure *failure)
{
    int status = Z_ERRNO;

    gzerror(archive->stream, &status);
    if (status == Z_ERRNO)
        return fail(failure, "%s: cannot read: %s", archive->name, strerror(errno));
    return fail(failure, "%s: the pack is %s", archive->name,
                status == Z_DATA_ERROR ? "damaged" : "cut short");
}

bool archive_read(struct archive *archive, void *buffer, size_t size, struct failure *failure)
{
    return gzfread(buffer, 1, size, archive->stream) == size || fail_to_read(archive, failure);
}

bool archive_read_padding(struct archive *archive, uint64_t size, struct failure *failure)
{
    uint8_t padding[BLOCK_SIZE];

    return archive_read(archive, padding, padding_after(size), failure);
}

static uint64_t number_in(const char *field, size_t size)
{
    char digits[16] = {0};

    if ((uint8_t)*field == BINARY_MARK)
        return __builtin_bswap64(load_u64(field + size - 8));
    return strtoull(memcpy(digits, field, size), NULL, 8);
}

bool archive_read_header(struct archive *archive, struct member *member, struct failure *failure)
{
    struct header header;

    *member = (struct member){0};
    if (!archive_read(archive, &header, sizeof(header), failure))
        return false;
    if (!*header.name)
        return true;
    if (number_in(header.checksum, sizeof(header.checksum)) != checksum_of(header))
        return fail(failure, "%s: the pack is damaged", archive->name);
    memcpy(member->name, header.name, sizeof(header.name));
    member->size = number_in(header.size, sizeof(header.size));
    member->is_folder = header.type == DIRTYPE;
    if ((header.type != REGTYPE && header.type != AREGTYPE && !member->is_folder) || *header.folder)
        return fail(failure, "%s: '%s' in the pack is not a plain file", archive->name,
                    member->name);
    return true;
}

bool archive_is_broken(const struct archive *archive)
{
    int status = Z_ERRNO;

    gzerror(archive->stream, &status);
    return status != Z_OK;
}

bool archive_finish_reading(struct archive *archive, struct failure *failure)
{
    uint8_t rest[16 * BLOCK_SIZE];

    while (gzread(archive->stream, rest, sizeof(rest)) > 0)
        continue;
    return !archive_is_broken(archive) || fail_to_read(archive, failure);
}
