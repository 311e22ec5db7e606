/* Where a recording's trace data lies, and how long it stays in memory. */
#include "decoder/input/recording.h"
#include "decoder/input/recording_state.h"
#include "decoder/perf_data/framing.h"

static bool read_indexed(struct recording *recording, uint64_t offset)
{
    struct byte_source *source = recording->sources.items;
    uint8_t bytes[AUXTRACE_RECORD_SIZE];
    struct record record;
    uint64_t start = offset + sizeof(bytes), end = recording->data_end;

    if (!byte_source_peek(source, offset, bytes, sizeof(bytes)) ||
        load_u32(bytes) != RECORD_AUXTRACE || stated_size(bytes) != sizeof(bytes) ||
        record_parse(&record, (struct bytes){bytes, sizeof(bytes)}, NULL) || start > end ||
        record.auxtrace.data.size > end - start)
        return false;
    record.auxtrace.data = byte_source_wait(source, start, record.auxtrace.data.size);
    record.auxtrace.file_offset = offset;
    VECTOR_PUSH(recording->aux_buffers, record.auxtrace);
    return true;
}

/* False if there is no index, or it does not point at AUXTRACE records, one after another. */
static bool read_index(struct recording *recording)
{
    struct codec codec = codec_reader(recording->metadata.features.sections[FEATURE_AUXTRACE]);
    struct bytes entries = {0}; /* two words each: offset, size */
    uint64_t earliest = recording->layout.data_offset;

    codec_counted(&codec, &entries, 16);
    for (size_t word = 0; word < word_count(entries); word += 2) {
        uint64_t offset = word_at(entries, word);

        if (offset < earliest || !read_indexed(recording, offset))
            return false;
        earliest = offset + AUXTRACE_RECORD_SIZE + VECTOR_LAST(recording->aux_buffers).data.size;
    }
    return entries.size != 0;
}

static bool collect(void *self, const struct record *record)
{
    struct recording *recording = self;

    if (record->type == RECORD_AUXTRACE)
        VECTOR_PUSH(recording->aux_buffers, record->auxtrace);
    return true;
}

const struct auxtrace_record *recording_aux_buffers(struct recording *recording, size_t *count)
{
    if (!recording->aux_buffers_listed && !recording->layout.pipe && !read_index(recording)) {
        recording->aux_buffers.count = 0;
        recording_scan(recording, collect, recording);
    }
    recording->aux_buffers_listed = true;
    *count = recording->aux_buffers.count;
    return recording->aux_buffers.items;
}

struct bytes recording_keep(struct recording *recording, struct bytes data)
{
    if (!data.size)
        return (struct bytes){(const uint8_t *)"", 0};
    VECTOR_EACH (source, recording->sources)
        if (byte_source_holds(source, data))
            return data;
    return trace_store_keep(recording->store, data);
}

void recording_release(const struct recording *recording, struct bytes data)
{
    /* Of a pipe's source, the reading thread changes all but `mapping`. */
    VECTOR_EACH (source, recording->sources)
        if (source->mapping)
            byte_source_release(source, data);
    trace_store_release(recording->store, data);
}

void recording_discard(struct recording *recording, struct bytes data)
{
    recording_release(recording, data);
    trace_store_discard(recording->store, data);
}
