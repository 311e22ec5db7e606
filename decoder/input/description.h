/* What a recording says about itself, gathered from a file's header or from records. */
#pragma once

#include "decoder/input/byte_source.h"
#include "decoder/perf_data/features.h"
#include "decoder/perf_data/layout.h"

/* The memory that descriptions sent as records may take, and the size of a feature section. */
#define DESCRIPTION_SIZE_LIMIT ((size_t)32 << 20)

struct description {
    struct event_list events;
    VECTOR(struct event *) recorded; /* the events that were not synthesized */
    size_t id_count;
    struct features features;
    struct arena copies; /* of records that the features point into */
    size_t record_bytes;
    bool cut_short; /* a feature lies past the end of the file */
};

/* Reads the events and features of a file. A damaged feature is left out, with a warning. */
bool description_read_file(struct description *description, struct byte_source *source,
                           const struct file_header *header, struct failure *failure);

bool record_is_description(uint32_t type);
/* Takes in such a record. Returns NULL, or what is wrong with it. */
const char *description_apply(struct description *description, const struct record *record);

/* The event that wrote a kernel record, or NULL. */
const struct event *description_event_of(const struct description *description, struct bytes raw);
void description_free(struct description *description);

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
