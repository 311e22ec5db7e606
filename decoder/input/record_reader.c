#include "decoder/input/record_reader.h"

#include "decoder/perf_data/framing.h"

#include <errno.h>
#include <inttypes.h>

#define LONG_RECORD_SIZE ((uint64_t)8 << 20)
#define PIECE_SIZE ((uint64_t)1 << 20)

static enum read_result damaged(const struct record_reader *reader, uint64_t offset,
                                const char *why, struct failure *failure)
{
    fail(failure, "%s: damaged record at offset %#" PRIx64 ": %s", reader->source->name, offset,
         why);
    return READ_FAILED;
}

static bool get(struct record_reader *reader, uint64_t size, struct bytes *bytes)
{
    uint64_t left = reader->end - reader->position;

    return byte_source_get(reader->source, reader->position, size < left ? size : left, bytes);
}

static enum read_result end_of_data(struct record_reader *reader, size_t left,
                                    struct failure *failure)
{
    const struct byte_source *source = reader->source;

    if (source->error) {
        fail(failure, "%s: %s", source->name, strerror(source->error));
        return READ_FAILED;
    }
    if (left && reader->position + left == reader->end)
        return damaged(reader, reader->position, "it runs past the end of the data", failure);
    reader->cut_short |= left || decompressor_holds_part(&reader->decompressor);
    return READ_END;
}

static bool begin_long_record(struct record_reader *reader, struct bytes bytes, uint64_t whole)
{
    struct long_record *record = &reader->long_record;

    if (whole < LONG_RECORD_SIZE || !reader->source->streaming || reader->source->hold ||
        load_u32(bytes.data) != RECORD_AUXTRACE)
        return false;
    record->file = trace_store_begin_file(reader->store);
    if (!record->file)
        return false;
    record->bytes.count = 0;
    VECTOR_RESERVE(record->bytes, bytes.size);
    memcpy(record->bytes.items, bytes.data, bytes.size);
    record->bytes.count = bytes.size;
    record->offset = reader->position;
    record->end = reader->position + whole;
    reader->position += bytes.size;
    return true;
}

static enum read_result continue_long_record(struct record_reader *reader, struct raw_record *raw,
                                             struct failure *failure)
{
    struct long_record *record = &reader->long_record;
    struct bytes piece;
    bool is_kept;

    do {
        uint64_t left = record->end - reader->position;

        if (!get(reader, left < PIECE_SIZE ? left : PIECE_SIZE, &piece))
            return READ_WOULD_BLOCK;
        is_kept = fwrite(piece.data, 1, piece.size, record->file) == piece.size;
        reader->position += piece.size;
    } while (is_kept && piece.size);
    if (!is_kept || !trace_store_keep_file(reader->store, record->file, &raw->payload)) {
        fail(failure, "%s: cannot copy its trace to a temporary file: %s", reader->source->name,
             strerror(errno));
        return READ_FAILED;
    }
    fclose(record->file);
    record->file = NULL;
    reader->cut_short |= reader->position < record->end;
    raw->bytes = (struct bytes){record->bytes.items, record->bytes.count};
    raw->offset = record->offset;
    return READ_RECORD;
}

static enum read_result next_stored(struct record_reader *reader, struct raw_record *raw,
                                    struct failure *failure)
{
    struct bytes bytes;
    uint64_t size, whole;

    if (reader->long_record.file)
        return continue_long_record(reader, raw, failure);
    if (!get(reader, RECORD_HEADER_SIZE, &bytes))
        return READ_WOULD_BLOCK;
    if (bytes.size < RECORD_HEADER_SIZE)
        return end_of_data(reader, bytes.size, failure);
    /* `perf record -o - >file 2>&1` leaves its closing words after the last record. */
    if (memcmp(bytes.data, "[ perf r", RECORD_HEADER_SIZE) == 0)
        return READ_END;
    if (header_problem(bytes.data))
        return damaged(reader, reader->position, header_problem(bytes.data), failure);
    size = stated_size(bytes.data);
    if (!get(reader, size, &bytes))
        return READ_WOULD_BLOCK;
    if (bytes.size < size)
        return end_of_data(reader, bytes.size, failure);
    if (__builtin_add_overflow(size, payload_size(bytes), &whole) ||
        whole > reader->end - reader->position)
        return damaged(reader, reader->position, "it runs past the end of the data", failure);
    if (begin_long_record(reader, bytes, whole))
        return continue_long_record(reader, raw, failure);
    if (whole > size && !get(reader, whole, &bytes))
        return READ_WOULD_BLOCK;
    reader->cut_short |= bytes.size < whole; /* the trace that is there is still of use */
    raw->bytes = (struct bytes){bytes.data, size};
    raw->payload = (struct bytes){bytes.data + size, bytes.size - size};
    raw->offset = reader->position;
    reader->position += bytes.size;
    return READ_RECORD;
}

enum read_result record_reader_next(struct record_reader *reader, struct raw_record *raw,
                                    struct failure *failure)
{
    *raw = (struct raw_record){.offset = reader->last_offset, .source = reader->source};

    const char *problem = decompressor_take(&reader->decompressor, &raw->bytes);

    if (!problem && !raw->bytes.size) {
        enum read_result result = next_stored(reader, raw, failure);

        if (result != READ_RECORD)
            return result;
        reader->last_offset = raw->offset;
        if (is_compressed(raw->bytes.data))
            problem = decompressor_add(&reader->decompressor, raw->bytes);
    }
    return problem ? damaged(reader, raw->offset, problem, failure) : READ_RECORD;
}

void record_reader_free(struct record_reader *reader)
{
    decompressor_free(&reader->decompressor);
    VECTOR_FREE(reader->long_record.bytes);
    if (reader->long_record.file)
        fclose(reader->long_record.file);
}
