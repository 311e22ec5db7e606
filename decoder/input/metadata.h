/* A recording's events and features: from the header of a file, or from the records of a pipe. */
#pragma once

#include "decoder/input/byte_source.h"
#include "decoder/perf_data/features.h"
#include "decoder/perf_data/layout.h"

/* The memory that metadata records may take, and the size of a feature section. */
#define METADATA_SIZE_LIMIT ((size_t)32 << 20)

struct metadata {
    struct event_list events;
    VECTOR(struct event *) recorded; /* the events that were not synthesized */
    size_t id_count;
    struct features features;
    struct arena copies; /* of records that the features point into */
    size_t record_bytes;
    bool cut_short; /* a feature lies past the end of the file */
};

/* Reads the events and features of a file. A damaged feature is left out, with a warning. */
bool metadata_read_file(struct metadata *metadata, struct byte_source *source,
                        const struct file_header *header, struct failure *failure);

bool record_is_metadata(uint32_t type);
/* Takes in such a record. Returns NULL, or what is wrong with it. */
const char *metadata_apply(struct metadata *metadata, const struct record *record);

/* The event that wrote a kernel record, or NULL. */
const struct event *metadata_event_of(const struct metadata *metadata, struct bytes raw);
void metadata_free(struct metadata *metadata);

/* One entry of FEATURE_EVENT_DESCRIPTIONS. */
struct described_event {
    struct perf_event_attr attr;
    uint64_t config3;
    const char *name;
    struct bytes ids; /* words */
};

/* Calls `visit` for each whole entry of the section. */
void each_described_event(struct bytes section,
                          void (*visit)(void *self, size_t index, const struct described_event *),
                          void *self);
