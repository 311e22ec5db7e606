/*
 * The inside of a writer, shared by the file that writes records and the one that writes headers.
 */
#pragma once

#include "decoder/perf_data/layout.h"
#include "decoder/perf_data/writer.h"

#include <zstd.h>

struct writer {
    FILE *stream;
    char *name;
    struct writer_options options;
    uint64_t position;
    bool started, failed;
    struct failure failure;

    struct event_list events;
    size_t events_written;
    bool has_config3; /* some event does */
    struct file_header header;
    VECTOR(struct file_section) aux_index;
    bool has_aux;

    byte_vector encoded; /* the caller's record */
    byte_vector scratch; /* the body of a record of the writer's own */
    byte_vector unpacked;
    ZSTD_CCtx *packer;
};

void writer_put(struct writer *writer, const void *data, size_t size);
void writer_seek(struct writer *writer, uint64_t position);
/* Between these two, the codec takes the body of a record. */
struct codec writer_begin_record(struct writer *writer);
void writer_end_record(struct writer *writer, uint32_t type);

/* All that precedes the first record. */
void writer_write_preamble(struct writer *writer);
/* The records that describe an event in a pipe. */
void writer_announce_event(struct writer *writer, const struct event *event);
/* The features of a file, and the sizes in its header. */
void writer_complete_header(struct writer *writer);
