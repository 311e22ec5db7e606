/* The container of a pack: regular files in a tar archive, compressed with gzip. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/failure.h"

#include <zlib.h>

#define MEMBER_NAME_SIZE 100

struct archive {
    gzFile stream;
    const char *name; /* for messages */
};

struct member {
    char name[MEMBER_NAME_SIZE + 1]; /* empty at the end of the archive */
    uint64_t size;
    bool is_folder;
};

/* Takes the descriptor over. */
struct archive archive_open(int descriptor, const char *name, bool for_writing);
/* Ends the archive, or reads the rest of it, which checks its checksum. Then close it. */
bool archive_finish_writing(struct archive *archive, struct failure *failure);
bool archive_finish_reading(struct archive *archive, struct failure *failure);
void archive_close(struct archive *archive);

/* A member is its header, exactly as many bytes as that says, and its padding. */
bool archive_write_header(struct archive *archive, const char *name, uint64_t size,
                          struct failure *failure);
bool archive_write(struct archive *archive, struct bytes bytes, struct failure *failure);
bool archive_write_padding(struct archive *archive, uint64_t size, struct failure *failure);

/* Fails on links and all else that is neither a regular file nor a folder. */
bool archive_read_header(struct archive *archive, struct member *member, struct failure *failure);
bool archive_read(struct archive *archive, void *buffer, size_t size, struct failure *failure);
bool archive_read_padding(struct archive *archive, uint64_t size, struct failure *failure);
/* Whether reading failed in the compressed data, and not on what that holds. */
bool archive_is_broken(const struct archive *archive);
