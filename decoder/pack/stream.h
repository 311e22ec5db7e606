/* The compression around a pack: zstd, or gzip in versions 1 and 2, which are only read. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/failure.h"

struct pack_stream;

/* Goes by as many of the first bytes as there are, since a pipe may hold only one so far. */
bool begins_like_pack(struct bytes beginning);

/* Takes the descriptor over. The name is for messages. A stream is either read or written. */
struct pack_stream *pack_stream_open(int descriptor, const char *name);
void pack_stream_close(struct pack_stream *stream);

bool pack_stream_write(struct pack_stream *stream, struct bytes bytes, struct failure *failure);
bool pack_stream_finish_writing(struct pack_stream *stream, struct failure *failure);

/* Fails unless there are that many bytes. */
bool pack_stream_read(struct pack_stream *stream, void *buffer, size_t size,
                      struct failure *failure);
/* Reads on to the checksum, and checks it. */
bool pack_stream_finish_reading(struct pack_stream *stream, struct failure *failure);
/* How many compressed bytes have been read. */
uint64_t pack_stream_position(const struct pack_stream *stream);
/* Whether reading has failed. */
bool pack_stream_is_broken(const struct pack_stream *stream);
bool pack_stream_is_gzip(const struct pack_stream *stream);
