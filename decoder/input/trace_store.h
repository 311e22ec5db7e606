/*
 * Trace that cannot stay where it was read, as in a pipe. With no rounds or no time, all of it may
 * wait to be decoded, so past a few MiB it goes to temporary files, which are mapped.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/failure.h"
#include "decoder/base/table.h"
#include "decoder/base/vector.h"

#include <pthread.h>
#include <stdio.h>

struct stored_file {
    uint8_t *mapping;
    size_t size;
    size_t held; /* bytes that have not been discarded; the file goes with the last of them */
};

struct trace_store {
    struct table copies; /* on the heap, by address */
    size_t copied;       /* bytes that they take */
    FILE *growing;       /* the last of the files, while it takes more */
    size_t grown;
    bool lacks_files;

    pthread_mutex_t lock; /* over these two */
    VECTOR(struct stored_file) files;
    size_t released; /* bytes, since all files were last released */
};

struct trace_store *trace_store_new(void);
void trace_store_free(struct trace_store *store);

/* Returns a copy, or the data itself if that is in one of the store's files. */
struct bytes trace_store_keep(struct trace_store *store, struct bytes data);
/* For data that comes in pieces. NULL, after a warning, if it will have to stay in memory. */
FILE *trace_store_begin_file(struct trace_store *store);
/* Keeps what was written to the file, which the caller then closes. Sets errno if it fails. */
bool trace_store_keep_file(struct trace_store *store, FILE *file, struct bytes *data);

/* As recording_release() and recording_discard(). Both ignore data that is not the store's. */
void trace_store_release(struct trace_store *store, struct bytes data);
void trace_store_discard(struct trace_store *store, struct bytes data);
