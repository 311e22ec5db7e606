/* Where things lie in perf.data. The reader and the writer share these descriptions. */
#pragma once

#include "decoder/perf_data/codec.h"
#include "decoder/perf_data/record.h"

#define PERF_DATA_MAGIC "PERFILE2"
#define PIPE_HEADER_SIZE 16
#define AUXTRACE_RECORD_SIZE 48
#define FEATURE_BITS 256
#define EVENT_UPDATE_NAME 2

struct file_section {
    uint64_t offset, size;
};

/* The pipe format has only the first two fields. */
struct file_header {
    char magic[8];
    uint64_t size;
    uint64_t attr_size; /* of one entry: a perf_event_attr, then the section of its ids */
    struct file_section attrs, data, unused;
    uint64_t features[FEATURE_BITS / 64]; /* a table of their sections follows the data */
};

/* What follows the header of a record. Reading fills `record`; `type` and `misc` must be set. */
void layout_record_body(struct codec *codec, struct record *record);
void layout_sample(struct codec *codec, struct sample_fields *sample,
                   const struct perf_event_attr *attr);
/* The fields at the end of a kernel record that is not a sample, and their size. */
void layout_sample_id(struct codec *codec, struct sample_fields *sample,
                      const struct perf_event_attr *attr);
size_t sample_id_size(const struct perf_event_attr *attr);

/*
 * Some kernels overstate the size of KSYMBOL, BPF_EVENT and TEXT_POKE records, so that stale bytes
 * follow their sample fields. Returns a record without those.
 */
struct bytes record_without_excess(struct bytes raw, const struct perf_event_attr *attr);

/* Appends a whole record. It may come out larger than RECORD_SIZE_LIMIT. */
void record_encode(byte_vector *output, const struct record *record);

/* The id of the event that wrote a kernel record, if events like `attr` leave one; else 0. */
uint64_t record_event_id(struct bytes raw, const struct perf_event_attr *attr);
/* Whether the records of two events have their ids in one place. */
bool ids_line_up(const struct perf_event_attr *first, const struct perf_event_attr *second);

/* One counter in the `read` field of a sample. */
struct counter_value {
    uint64_t id, value;
};

/* False when there is no such counter, or the format has no ids. */
bool sample_counter(const struct record *record, size_t index, struct counter_value *counter);
