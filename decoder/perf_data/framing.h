/* Finds where a record ends from its perf_event_header, before it is parsed. */
#pragma once

#include "decoder/perf_data/codec.h"
#include "decoder/perf_data/record.h"

/* Leaves room for the types that newer versions of perf will add. */
#define RECORD_TYPE_LIMIT 128

static inline size_t stated_size(const uint8_t *header)
{
    return load_u16(header + offsetof(struct perf_event_header, size));
}

/* NULL if nothing is wrong. */
static inline const char *header_problem(const uint8_t *header)
{
    uint32_t type = load_u32(header);

    if (stated_size(header) < RECORD_HEADER_SIZE)
        return "its size is less than that of a header";
    return type == 0 || type >= RECORD_TYPE_LIMIT ? "its type is not one of perf's" : NULL;
}

static inline bool is_compressed(const uint8_t *header)
{
    return load_u32(header) == RECORD_COMPRESSED || load_u32(header) == RECORD_COMPRESSED2;
}

/* AUXTRACE and TRACING_DATA are followed by data that the header's size does not count. */
static inline uint64_t payload_size(struct bytes record)
{
    struct codec codec = codec_reader(record);
    uint32_t type = (uint32_t)codec_take_number(&codec, RECORD_HEADER_SIZE);

    if (type == RECORD_AUXTRACE)
        return codec_take_number(&codec, 8);
    return type == RECORD_TRACING_DATA ? codec_take_number(&codec, 4) : 0;
}
