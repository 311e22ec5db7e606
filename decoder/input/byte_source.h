/* The bytes of one file: mapped whole, in the caller's memory, or arriving through a pipe. */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/perf_data/codec.h"

#include <stdatomic.h>

/* Touching one byte of a mapped file makes about this much of it resident. */
#define FAULT_SIZE 65536
/* A mapped file is dropped from memory whenever this much of it has been touched. */
#define RELEASE_INTERVAL ((uint64_t)16 << 20)

struct byte_source {
    char *name;
    int descriptor;      /* or -1 */
    struct bytes window; /* all the bytes, or those of a pipe that are buffered */
    void *mapping;
    atomic_size_t released; /* bytes, since the whole mapping was last released */
    /* Of a pipe. */
    bool streaming;
    bool hold;     /* keep what is behind, to read it again */
    bool may_wait; /* the caller has been told that the pipe is empty */
    bool ended;
    int error;     /* errno, if that is why it ended */
    uint64_t base; /* the offset of the window */
    byte_vector buffer;
};

/* Takes the descriptor over, even on failure. */
bool byte_source_open(struct byte_source *source, int descriptor, const char *name,
                      struct failure *failure);
void byte_source_open_memory(struct byte_source *source, struct bytes bytes, const char *name);
void byte_source_close(struct byte_source *source);
/* A mapped file needs none, and a process may have only so many. */
void byte_source_drop_descriptor(struct byte_source *source);

/*
 * The bytes from `offset`: `size` of them, or fewer at the end. In a pipe they last until the next
 * call, and offsets never go back. Returns false once, without waiting, when a pipe is empty.
 */
bool byte_source_get(struct byte_source *source, uint64_t offset, uint64_t size,
                     struct bytes *bytes);
/* The same, but waits. */
struct bytes byte_source_wait(struct byte_source *source, uint64_t offset, uint64_t size);
/* Copies bytes of a whole file without making their pages resident. False if they are not there. */
bool byte_source_peek(const struct byte_source *source, uint64_t offset, void *into, size_t size);

/* Turns a pipe, of which nothing has been dropped, into a whole file by way of a temporary one. */
bool byte_source_copy_to_file(struct byte_source *source, struct failure *failure);

/* Whether the bytes stay where they are until the source is closed. */
bool byte_source_holds(const struct byte_source *source, struct bytes bytes);
/* Takes mapped bytes out of the resident set. */
void byte_source_release(struct byte_source *source, struct bytes bytes);
