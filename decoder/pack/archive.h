/* The container of a pack: regular files in a tar archive, in a compressed stream. */
#pragma once

#include "decoder/pack/stream.h"

#define MEMBER_NAME_SIZE 100

struct archive {
    struct pack_stream *stream;
    const char *name; /* for messages */
};

struct member {
    char name[MEMBER_NAME_SIZE + 1]; /* empty at the end of the archive */
    uint64_t size;
    bool is_folder;
};

/* Takes the descriptor over. Closing the stream closes the archive. */
struct archive archive_open(int descriptor, const char *name);
bool archive_finish_writing(struct archive *archive, struct failure *failure);

/* A member is its header, exactly as many bytes of the stream as that says, and its padding. */
bool archive_write_header(struct archive *archive, const char *name, uint64_t size,
                          struct failure *failure);
bool archive_write_padding(struct archive *archive, uint64_t size, struct failure *failure);

/* Fails on links and all else that is neither a regular file nor a folder. */
bool archive_read_header(struct archive *archive, struct member *member, struct failure *failure);
bool archive_read_padding(struct archive *archive, uint64_t size, struct failure *failure);
