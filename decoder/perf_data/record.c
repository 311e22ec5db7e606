#include "decoder/perf_data/record.h"

#include "decoder/perf_data/layout.h"

#include <stdio.h>

#define UNKNOWN_DATA_SOURCE                                                                        \
    (PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) |     \
     PERF_MEM_S(TLB, NA) | PERF_MEM_S(LVLNUM, NA))

static struct bytes body_of(struct bytes raw)
{
    return (struct bytes){raw.data + RECORD_HEADER_SIZE, raw.size - RECORD_HEADER_SIZE};
}

struct bytes record_without_excess(struct bytes raw, const struct perf_event_attr *attr)
{
    uint32_t type = load_u32(raw.data);

    if (type == PERF_RECORD_KSYMBOL || type == PERF_RECORD_BPF_EVENT ||
        type == PERF_RECORD_TEXT_POKE) {
        struct codec codec = codec_reader(body_of(raw));
        size_t size;

        layout_record_body(&codec, &(struct record){.type = type});
        size = (raw.size - codec.input.size + 7) / 8 * 8 + sample_id_size(attr);
        raw.size = size < raw.size ? size : raw.size;
    }
    return raw;
}

static const char *parse_sample_fields(struct record *record)
{
    const struct perf_event_attr *attr = &record->event->attr;
    struct bytes body = body_of(record_without_excess(record->raw, attr));
    size_t id_size = sample_id_size(attr), whole_words = body.size / 8 * 8;
    struct codec codec = codec_reader(body);

    record->sample.period = attr->sample_period;
    if (record->type == PERF_RECORD_SAMPLE) {
        layout_sample(&codec, &record->sample, attr);
    } else {
        codec_take(&codec, whole_words >= id_size ? whole_words - id_size : 0);
        layout_sample_id(&codec, &record->sample, attr);
    }
    return codec.overrun ? "it is too short for the sample fields of its event" : NULL;
}

const char *record_parse(struct record *record, struct bytes raw, const struct event *event)
{
    struct codec codec = codec_reader(body_of(raw));
    struct sample_fields *sample = &record->sample;

    memset(record, 0, sizeof(*record));
    record->type = load_u32(raw.data);
    record->misc = load_u16(raw.data + 4);
    record->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    record->raw = raw;
    sample->pid = sample->tid = sample->cpu = sample->vcpu = -1;
    sample->time = sample->id = sample->stream_id = UINT64_MAX;
    sample->data_source = UNKNOWN_DATA_SOURCE;
    layout_record_body(&codec, record);
    if (codec.overrun)
        return "it is too short for its fields";
    if (record->type >= RECORD_USER_FIRST)
        return NULL;
    record->event = event;
    return event ? parse_sample_fields(record) : "no event has been described";
}

void record_encode(byte_vector *output, const struct record *record)
{
    struct codec codec = codec_writer(output);
    struct record fields = *record;
    struct perf_event_header header;
    size_t start = output->count;

    codec_skip(&codec, RECORD_HEADER_SIZE);
    layout_record_body(&codec, &fields);
    if (record->type == PERF_RECORD_SAMPLE)
        layout_sample(&codec, &fields.sample, &record->event->attr);
    else if (record->type < RECORD_USER_FIRST)
        layout_sample_id(&codec, &fields.sample, &record->event->attr);
    header =
        (struct perf_event_header){fields.type, fields.misc, (uint16_t)(output->count - start)};
    memcpy(output->items + start, &header, sizeof(header));
}

struct record *record_copy(const struct record *record, struct arena *arena)
{
    struct record *copy = ARENA_NEW(arena, struct record);
    struct bytes raw = {arena_copy(arena, record->raw.data, record->raw.size), record->raw.size};

    record_parse(copy, raw, record->leader ? record->leader : record->event);
    /* What the reader knew beyond the record's own bytes. */
    copy->offset = record->offset;
    copy->event = record->event;
    copy->leader = record->leader;
    copy->sample.id = record->sample.id;
    copy->sample.period = record->sample.period;
    copy->sample.machine_pid = record->sample.machine_pid;
    copy->sample.vcpu = record->sample.vcpu;
    if (record->type == RECORD_AUXTRACE)
        copy->auxtrace = record->auxtrace;
    else if (record->type == RECORD_TRACING_DATA)
        copy->tracing_data.size = 0;
    return copy;
}

struct thread_record record_subject(const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return (struct thread_record){record->mmap.pid, record->mmap.tid};
    case PERF_RECORD_COMM:
        return (struct thread_record){record->comm.pid, record->comm.tid};
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return (struct thread_record){record->task.pid, record->task.tid};
    case PERF_RECORD_NAMESPACES:
        return (struct thread_record){record->namespaces.pid, record->namespaces.tid};
    default:
        return (struct thread_record){record->sample.pid, record->sample.tid};
    }
}

bool record_next_tid(const struct record *record, int32_t *tid)
{
    size_t offset = record->event ? record->event->next_pid_offset : 0;

    if (!offset || offset + sizeof(*tid) > record->sample.raw.size)
        return false;
    *tid = (int32_t)load_u32(record->sample.raw.data + offset);
    return true;
}

const char *record_type_name(uint32_t type)
{
    static const char *const kernel_names[] = {
        "TOTAL",        "MMAP",
        "LOST",         "COMM",
        "EXIT",         "THROTTLE",
        "UNTHROTTLE",   "FORK",
        "READ",         "SAMPLE",
        "MMAP2",        "AUX",
        "ITRACE_START", "LOST_SAMPLES",
        "SWITCH",       "SWITCH_CPU_WIDE",
        "NAMESPACES",   "KSYMBOL",
        "BPF_EVENT",    "CGROUP",
        "TEXT_POKE",    "AUX_OUTPUT_HW_ID",
    };
    static const char *const user_names[] = {
        "ATTR",      "EVENT_TYPE",    "TRACING_DATA", "BUILD_ID",       "FINISHED_ROUND",
        "ID_INDEX",  "AUXTRACE_INFO", "AUXTRACE",     "AUXTRACE_ERROR", "THREAD_MAP",
        "CPU_MAP",   "STAT_CONFIG",   "STAT",         "STAT_ROUND",     "EVENT_UPDATE",
        "TIME_CONV", "FEATURE",       "COMPRESSED",   "FINISHED_INIT",  "COMPRESSED2",
    };

    if (type < COUNT_OF(kernel_names))
        return kernel_names[type];
    type -= RECORD_USER_FIRST;
    return type < COUNT_OF(user_names) ? user_names[type] : "UNKNOWN";
}

char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
    *text = 0;
    for (size_t index = 0; index < id->size; index++)
        snprintf(text + 2 * index, 3, "%02x", id->bytes[index]);
    return text;
}
