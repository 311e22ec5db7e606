#include "decoder/input/splitter.h"

#include "decoder/perf_data/framing.h"

#include <inttypes.h>

static enum read_result damaged(const struct splitter *splitter, uint64_t offset, const char *why,
                                struct failure *failure)
{
    fail(failure, "%s: damaged record at offset %#" PRIx64 ": %s", splitter->source->name, offset,
         why);
    return READ_FAILED;
}

static bool get(struct splitter *splitter, uint64_t size, struct bytes *bytes)
{
    uint64_t left = splitter->end - splitter->position;

    return byte_source_get(splitter->source, splitter->position, size < left ? size : left, bytes);
}

static enum read_result ran_out(struct splitter *splitter, size_t left, struct failure *failure)
{
    const struct byte_source *source = splitter->source;

    if (source->error) {
        fail(failure, "%s: %s", source->name, strerror(source->error));
        return READ_FAILED;
    }
    if (left && splitter->position + left == splitter->end)
        return damaged(splitter, splitter->position, "it runs past the end of the data", failure);
    splitter->cut_short |= left || unpacker_holds_part(&splitter->unpacker);
    return READ_END;
}

static enum read_result next_stored(struct splitter *splitter, struct raw_record *raw,
                                    struct failure *failure)
{
    struct bytes bytes;
    uint64_t size, whole;

    if (!get(splitter, RECORD_HEADER_SIZE, &bytes))
        return READ_WOULD_BLOCK;
    if (bytes.size < RECORD_HEADER_SIZE)
        return ran_out(splitter, bytes.size, failure);
    /* `perf record -o - >file 2>&1` leaves its closing words after the last record. */
    if (memcmp(bytes.data, "[ perf r", RECORD_HEADER_SIZE) == 0)
        return READ_END;
    if (header_fault(bytes.data))
        return damaged(splitter, splitter->position, header_fault(bytes.data), failure);
    size = stated_size(bytes.data);
    if (!get(splitter, size, &bytes))
        return READ_WOULD_BLOCK;
    if (bytes.size < size)
        return ran_out(splitter, bytes.size, failure);
    if (__builtin_add_overflow(size, payload_size(bytes), &whole) ||
        whole > splitter->end - splitter->position)
        return damaged(splitter, splitter->position, "it runs past the end of the data", failure);
    if (whole > size && !get(splitter, whole, &bytes))
        return READ_WOULD_BLOCK;
    splitter->cut_short |= bytes.size < whole; /* the trace that is there is still of use */
    raw->bytes = (struct bytes){bytes.data, size};
    raw->payload = (struct bytes){bytes.data + size, bytes.size - size};
    raw->offset = splitter->position;
    splitter->position += bytes.size;
    return READ_RECORD;
}

enum read_result splitter_next(struct splitter *splitter, struct raw_record *raw,
                               struct failure *failure)
{
    *raw = (struct raw_record){.offset = splitter->last_offset, .source = splitter->source};

    const char *fault = unpacker_take(&splitter->unpacker, &raw->bytes);

    if (!fault && !raw->bytes.size) {
        enum read_result result = next_stored(splitter, raw, failure);

        if (result != READ_RECORD)
            return result;
        splitter->last_offset = raw->offset;
        if (is_compressed(raw->bytes.data))
            fault = unpacker_add(&splitter->unpacker, raw->bytes);
    }
    return fault ? damaged(splitter, raw->offset, fault, failure) : READ_RECORD;
}

void splitter_free(struct splitter *splitter)
{
    unpacker_free(&splitter->unpacker);
}
