/* Writes Perfetto's own format: tracks, and events on them. Times are in nanoseconds. */
#pragma once

#include "decoder/base/varint.h"
#include "output/text/text.h"

#include <stdbool.h>

struct perfetto_file {
    FILE *stream;
    struct text out;
    /* The high bits of the last time, and their varint. */
    uint64_t time_high;
    size_t time_high_size;
    uint8_t time_high_bytes[LONGEST_VARINT];
};

struct perfetto_file perfetto_open(FILE *stream);
void perfetto_close(struct perfetto_file *file);

/*
 * The caller numbers the tracks. One is described before its first event, and a thread's again to
 * rename it. A process has no events, and cannot be renamed.
 */
void perfetto_process(struct perfetto_file *file, uint64_t track, uint64_t pid, const char *name);
void perfetto_thread(struct perfetto_file *file, uint64_t track, uint64_t pid, uint64_t tid,
                     const char *name);
/* `parent` is 0 for none. */
void perfetto_track(struct perfetto_file *file, uint64_t track, const char *name, uint64_t parent,
                    bool is_counter);

/* Gives a name a number other than 0, for slices to use in its place. */
void perfetto_intern(struct perfetto_file *file, uint64_t number, const char *name);
void perfetto_begin_interned(struct perfetto_file *file, uint64_t track, uint64_t time,
                             uint64_t number);
void perfetto_begin(struct perfetto_file *file, uint64_t track, uint64_t time, const char *name);
void perfetto_end(struct perfetto_file *file, uint64_t track, uint64_t time);
/* `value` may be NULL. */
void perfetto_instant(struct perfetto_file *file, uint64_t track, uint64_t time, const char *name,
                      const uint64_t *value, bool also_in_hex);
void perfetto_counter(struct perfetto_file *file, uint64_t track, uint64_t time, uint64_t value);
