#include "decoder/pack/archive.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tar.h>

#define BLOCK_SIZE 512
/* Larger sizes are stored in binary, with the top bit of the field set. */
#define OCTAL_SIZE_LIMIT (UINT64_C(1) << 33)
#define BINARY_MARK 0x80

/* POSIX ustar. */
struct header {
    char name[MEMBER_NAME_SIZE], mode[8], owner[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[TMAGLEN], version[TVERSLEN], unused[80], folder[155], padding[12];
};

_Static_assert(sizeof(struct header) == BLOCK_SIZE, "a header is one block");

struct archive archive_open(int descriptor, const char *name)
{
    return (struct archive){pack_stream_open(descriptor, name), name};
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
    return pack_stream_write(archive->stream,
                             (struct bytes){(const uint8_t *)&header, sizeof(header)}, failure);
}

static bool write_zeros(struct archive *archive, size_t size, struct failure *failure)
{
    static const uint8_t zeros[2 * BLOCK_SIZE];

    return pack_stream_write(archive->stream, (struct bytes){zeros, size}, failure);
}

bool archive_write_padding(struct archive *archive, uint64_t size, struct failure *failure)
{
    return write_zeros(archive, padding_after(size), failure);
}

bool archive_finish_writing(struct archive *archive, struct failure *failure)
{
    return write_zeros(archive, 2 * BLOCK_SIZE, failure) &&
           pack_stream_finish_writing(archive->stream, failure);
}

bool archive_read_padding(struct archive *archive, uint64_t size, struct failure *failure)
{
    uint8_t padding[BLOCK_SIZE];

    return pack_stream_read(archive->stream, padding, padding_after(size), failure);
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
    if (!pack_stream_read(archive->stream, &header, sizeof(header), failure))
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
