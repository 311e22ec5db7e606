#include "output/export/perfetto_file.h"

#include "decoder/base/hints.h"
#include "output/export/protobuf.h"
#include "output/text/short_text.h"

#include <inttypes.h>

/* The field numbers and values of Perfetto's trace.proto. */
enum {
    TRACE_PACKET = 1,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,
    INTERNED_EVENT_NAMES = 2,
    INTERNED_ID = 1,
    INTERNED_NAME = 2,
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_NAME = 23,
    EVENT_COUNTER_VALUE = 30,
    ANNOTATION_UNSIGNED = 3,
    ANNOTATION_STRING = 6,
    ANNOTATION_NAME = 10,
};

enum event_type {
    SLICE_BEGIN = 1,
    SLICE_END = 2,
    INSTANT = 3,
    COUNTER = 4,
};

enum {
    FLUSH_SIZE = 1 << 18,
    PACKET_FIELDS = 8,
    TIME_LOW_BITS = 14, /* the first two bytes of a varint */
};

/* A packet and the message in it, both open. */
struct opened {
    size_t packet, message;
};

/* A packet that is being written in place. There is room for PACKET_FIELDS fields in all. */
struct cursor {
    uint8_t *packet, *message, *end;
};

ALWAYS_INLINE struct cursor put_packet(struct perfetto_file *file)
{
    if (UNLIKELY(file->out.size >= FLUSH_SIZE))
        text_flush(&file->out, file->stream);

    uint8_t *packet = proto_put_open(proto_reserve(&file->out, PACKET_FIELDS), TRACE_PACKET);

    return (struct cursor){packet, packet, proto_put_number(packet, PACKET_SEQUENCE, 1)};
}

/* Lets the packet go on with fields of any length. */
static struct opened leave_open(struct perfetto_file *file, struct cursor cursor)
{
    file->out.size = proto_offset(&file->out, cursor.end);
    return (struct opened){proto_offset(&file->out, cursor.packet),
                           proto_offset(&file->out, cursor.message)};
}

/* A packet of a few numbers is under 128 bytes long, so each length takes one byte. */
ALWAYS_INLINE void close_short(struct perfetto_file *file, struct cursor cursor)
{
    file->out.size = proto_offset(&file->out, cursor.end);
    cursor.message[-1] = (uint8_t)(cursor.end - cursor.message);
    cursor.packet[-1] = (uint8_t)(cursor.end - cursor.packet);
}

static size_t open_packet(struct perfetto_file *file)
{
    return leave_open(file, put_packet(file)).packet;
}

static void close_both(struct perfetto_file *file, struct opened opened)
{
    proto_close(&file->out, opened.message);
    proto_close(&file->out, opened.packet);
}

struct perfetto_file perfetto_open(FILE *stream)
{
    struct perfetto_file file = {.stream = stream};
    size_t first = open_packet(&file);

    proto_number(&file.out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    proto_close(&file.out, first);
    return file;
}

void perfetto_close(struct perfetto_file *file)
{
    text_flush(&file->out, file->stream);
    text_free(&file->out);
}

static struct opened open_track(struct perfetto_file *file, uint64_t track)
{
    struct opened opened = {.packet = open_packet(file)};

    opened.message = proto_open(&file->out, PACKET_TRACK_DESCRIPTOR);
    proto_number(&file->out, TRACK_UUID, track);
    return opened;
}

void perfetto_process(struct perfetto_file *file, uint64_t track, uint64_t pid, const char *name)
{
    struct opened opened = open_track(file, track);
    size_t process = proto_open(&file->out, TRACK_PROCESS);

    proto_number(&file->out, PROCESS_PID, pid);
    proto_string(&file->out, PROCESS_NAME, name);
    proto_close(&file->out, process);
    close_both(file, opened);
}

void perfetto_thread(struct perfetto_file *file, uint64_t track, uint64_t pid, uint64_t tid,
                     const char *name)
{
    struct opened opened = open_track(file, track);
    size_t thread = proto_open(&file->out, TRACK_THREAD);

    proto_number(&file->out, THREAD_PID, pid);
    proto_number(&file->out, THREAD_TID, tid);
    proto_string(&file->out, THREAD_NAME, name);
    proto_close(&file->out, thread);
    close_both(file, opened);
}

void perfetto_track(struct perfetto_file *file, uint64_t track, const char *name, uint64_t parent,
                    bool is_counter)
{
    struct opened opened = open_track(file, track);

    proto_string(&file->out, TRACK_NAME, name);
    if (parent)
        proto_number(&file->out, TRACK_PARENT, parent);
    if (is_counter)
        proto_close(&file->out, proto_open(&file->out, TRACK_COUNTER));
    close_both(file, opened);
}

void perfetto_intern(struct perfetto_file *file, uint64_t number, const char *name)
{
    struct opened opened = {.packet = open_packet(file)};

    proto_number(&file->out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
    opened.message = proto_open(&file->out, PACKET_INTERNED_DATA);

    size_t entry = proto_open(&file->out, INTERNED_EVENT_NAMES);

    proto_number(&file->out, INTERNED_ID, number);
    proto_string(&file->out, INTERNED_NAME, name);
    proto_close(&file->out, entry);
    close_both(file, opened);
}

/* Most times differ from the last only in their low bits, so the bytes of the rest are kept. */
ALWAYS_INLINE uint8_t *put_timestamp(struct perfetto_file *file, uint8_t *out, uint64_t time)
{
    uint64_t high = time >> TIME_LOW_BITS;

    if (UNLIKELY(!high))
        return proto_put_number(out, PACKET_TIMESTAMP, time);
    if (UNLIKELY(high != file->time_high)) {
        file->time_high = high;
        file->time_high_size = put_varint(file->time_high_bytes, high);
    }

    size_t size = file->time_high_size;

    memcpy(out + 3, file->time_high_bytes, LONGEST_VARINT);
    out[0] = PACKET_TIMESTAMP << 3;
    out[1] = (uint8_t)(time | 0x80);
    out[2] = (uint8_t)(time >> 7 | 0x80);
    return out + 3 + size;
}

ALWAYS_INLINE struct cursor put_event(struct perfetto_file *file, uint64_t track, uint64_t time,
                                      enum event_type type, bool uses_interned_name)
{
    struct cursor cursor = put_packet(file);
    uint8_t *out = put_timestamp(file, cursor.end, time);

    if (uses_interned_name)
        out = proto_put_number(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
    cursor.message = proto_put_open(out, PACKET_TRACK_EVENT);
    cursor.end =
        proto_put_number(proto_put_number(cursor.message, EVENT_TYPE, type), EVENT_TRACK, track);
    return cursor;
}

static struct opened open_event(struct perfetto_file *file, uint64_t track, uint64_t time,
                                enum event_type type)
{
    return leave_open(file, put_event(file, track, time, type, false));
}

void perfetto_begin_interned(struct perfetto_file *file, uint64_t track, uint64_t time,
                             uint64_t number)
{
    struct cursor cursor = put_event(file, track, time, SLICE_BEGIN, true);

    cursor.end = proto_put_number(cursor.end, EVENT_NAME_ID, number);
    close_short(file, cursor);
}

void perfetto_begin(struct perfetto_file *file, uint64_t track, uint64_t time, const char *name)
{
    struct opened opened = open_event(file, track, time, SLICE_BEGIN);

    proto_string(&file->out, EVENT_NAME, name);
    close_both(file, opened);
}

void perfetto_end(struct perfetto_file *file, uint64_t track, uint64_t time)
{
    close_short(file, put_event(file, track, time, SLICE_END, false));
}

static size_t open_annotation(struct perfetto_file *file, const char *name)
{
    size_t annotation = proto_open(&file->out, EVENT_ANNOTATION);

    proto_string(&file->out, ANNOTATION_NAME, name);
    return annotation;
}

/* The format's pointer type would give both in one, but Perfetto shows only its low 32 bits. */
void perfetto_instant(struct perfetto_file *file, uint64_t track, uint64_t time, const char *name,
                      const uint64_t *value, bool also_in_hex)
{
    struct opened opened = open_event(file, track, time, INSTANT);

    proto_string(&file->out, EVENT_NAME, name);
    if (value) {
        size_t annotation = open_annotation(file, "value");

        proto_number(&file->out, ANNOTATION_UNSIGNED, *value);
        proto_close(&file->out, annotation);
    }
    if (value && also_in_hex) {
        size_t annotation = open_annotation(file, "hex");

        proto_string(&file->out, ANNOTATION_STRING, short_printf("0x%" PRIx64, *value).text);
        proto_close(&file->out, annotation);
    }
    close_both(file, opened);
}

void perfetto_counter(struct perfetto_file *file, uint64_t track, uint64_t time, uint64_t value)
{
    struct opened opened = open_event(file, track, time, COUNTER);

    proto_number(&file->out, EVENT_COUNTER_VALUE, value);
    close_both(file, opened);
}
