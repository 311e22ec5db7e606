/* The fields of samples, in the order that perf_event_open(2) gives. */
#include "decoder/perf_data/layout.h"

/* Newer than some systems' <linux/perf_event.h>. */
#define READ_FORMAT_LOST (1U << 4)

#define BRANCH_ENTRY_SIZE 24

static size_t bit_count(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

static inline void optional_word(struct codec *codec, uint64_t present, uint64_t *word)
{
    if (present)
        CODEC_FIELD(codec, *word);
}

static void thread_and_time(struct codec *codec, struct sample_fields *sample, uint64_t type)
{
    if (type & PERF_SAMPLE_TID) {
        CODEC_FIELD(codec, sample->pid);
        CODEC_FIELD(codec, sample->tid);
    }
    optional_word(codec, type & PERF_SAMPLE_TIME, &sample->time);
}

static void ids_and_cpu(struct codec *codec, struct sample_fields *sample, uint64_t type)
{
    optional_word(codec, type & PERF_SAMPLE_ID, &sample->id);
    optional_word(codec, type & PERF_SAMPLE_STREAM_ID, &sample->stream_id);
    if (type & PERF_SAMPLE_CPU) {
        CODEC_FIELD(codec, sample->cpu);
        codec_skip(codec, 4);
    }
}

static size_t time_words(uint64_t format)
{
    return bit_count(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static size_t counter_words(uint64_t format)
{
    return 1 + bit_count(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
}

static void counters(struct codec *codec, struct bytes *read, uint64_t format)
{
    struct bytes ahead = codec->output ? *read : codec->input;
    uint64_t words = counter_words(format);

    if (format & PERF_FORMAT_GROUP) {
        uint64_t count = ahead.size >= 8 ? word_at(ahead, 0) : 0;

        words = 1 + words * (count < RECORD_SIZE_LIMIT ? count : RECORD_SIZE_LIMIT);
    }
    codec_items(codec, read, words + time_words(format), 8);
}

bool sample_counter(const struct record *record, size_t index, struct counter_value *counter)
{
    uint64_t format = record->event->attr.read_format;
    struct bytes read = record->sample.read;
    size_t value_at = 0, id_at = 1 + time_words(format);

    if (format & PERF_FORMAT_GROUP) {
        value_at = id_at + index * counter_words(format);
        id_at = value_at + 1;
    } else if (index) {
        return false;
    }
    if (!(format & PERF_FORMAT_ID) || id_at >= word_count(read))
        return false;
    *counter = (struct counter_value){word_at(read, id_at), word_at(read, value_at)};
    return true;
}

static void raw_data(struct codec *codec, struct bytes *raw)
{
    uint32_t size = (uint32_t)((raw->size + 3) / 8 * 8 + 4); /* with itself, whole words */

    CODEC_FIELD(codec, size);
    codec_items(codec, raw, size, 1);
}

static void branch_stack(struct codec *codec, struct sample_fields *sample, uint64_t type)
{
    uint64_t count = sample->branches.size / BRANCH_ENTRY_SIZE;

    CODEC_FIELD(codec, count);
    optional_word(codec, type & PERF_SAMPLE_BRANCH_HW_INDEX, &sample->branch_hardware_index);
    codec_items(codec, &sample->branches, count, BRANCH_ENTRY_SIZE);
    if (type & BRANCH_SAMPLE_COUNTERS)
        codec_items(codec, &sample->branch_counters, count, 8);
}

static void registers(struct codec *codec, struct sample_registers *set, uint64_t mask)
{
    CODEC_FIELD(codec, set->abi);
    if (set->abi)
        codec_items(codec, &set->values, bit_count(mask), 8);
}

/* Bytes after their size, which the writer rounds up to whole words. */
static void padded_bytes(struct codec *codec, struct bytes *bytes)
{
    uint64_t size = (bytes->size + 7) / 8 * 8;

    CODEC_FIELD(codec, size);
    codec_items(codec, bytes, size, 1);
}

static void user_stack(struct codec *codec, struct bytes *stack)
{
    uint64_t used = stack->size;

    padded_bytes(codec, stack);
    if (!stack->size)
        return;
    CODEC_FIELD(codec, used);
    if (used > stack->size)
        codec->overrun = true;
    else
        stack->size = used;
}

static void split_weight(struct codec *codec, struct sample_fields *sample)
{
    uint32_t weight = (uint32_t)sample->weight;

    CODEC_FIELD(codec, weight);
    CODEC_FIELD(codec, sample->instruction_latency);
    CODEC_FIELD(codec, sample->retire_latency);
    sample->weight = weight;
}

void layout_sample(struct codec *codec, struct sample_fields *sample,
                   const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;

    optional_word(codec, type & PERF_SAMPLE_IDENTIFIER, &sample->id);
    optional_word(codec, type & PERF_SAMPLE_IP, &sample->ip);
    thread_and_time(codec, sample, type);
    optional_word(codec, type & PERF_SAMPLE_ADDR, &sample->addr);
    ids_and_cpu(codec, sample, type);
    optional_word(codec, type & PERF_SAMPLE_PERIOD, &sample->period);
    if (type & PERF_SAMPLE_READ)
        counters(codec, &sample->read, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        codec_counted(codec, &sample->callchain, 8);
    if (type & PERF_SAMPLE_RAW)
        raw_data(codec, &sample->raw);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        branch_stack(codec, sample, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER)
        registers(codec, &sample->user_registers, attr->sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER)
        user_stack(codec, &sample->user_stack);
    if (type & PERF_SAMPLE_WEIGHT)
        CODEC_FIELD(codec, sample->weight);
    else if (type & PERF_SAMPLE_WEIGHT_STRUCT)
        split_weight(codec, sample);
    optional_word(codec, type & PERF_SAMPLE_DATA_SRC, &sample->data_source);
    optional_word(codec, type & PERF_SAMPLE_TRANSACTION, &sample->transaction);
    if (type & PERF_SAMPLE_REGS_INTR)
        registers(codec, &sample->interrupt_registers, attr->sample_regs_intr);
    optional_word(codec, type & PERF_SAMPLE_PHYS_ADDR, &sample->physical_address);
    optional_word(codec, type & PERF_SAMPLE_CGROUP, &sample->cgroup);
    optional_word(codec, type & PERF_SAMPLE_DATA_PAGE_SIZE, &sample->data_page_size);
    optional_word(codec, type & PERF_SAMPLE_CODE_PAGE_SIZE, &sample->code_page_size);
    if (type & PERF_SAMPLE_AUX)
        padded_bytes(codec, &sample->aux);
}

void layout_sample_id(struct codec *codec, struct sample_fields *sample,
                      const struct perf_event_attr *attr)
{
    if (!attr->sample_id_all)
        return;
    thread_and_time(codec, sample, attr->sample_type);
    ids_and_cpu(codec, sample, attr->sample_type);
    optional_word(codec, attr->sample_type & PERF_SAMPLE_IDENTIFIER, &sample->id);
}

size_t sample_id_size(const struct perf_event_attr *attr)
{
    const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                            PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

    return attr->sample_id_all ? 8 * bit_count(attr->sample_type & fields) : 0;
}

/* Where the id lies, in words counted from 1. Both are 0 if there is no id. */
struct id_place {
    size_t from_start; /* of a sample */
    size_t from_end;   /* of any other record */
};

static struct id_place id_place(const struct perf_event_attr *attr)
{
    const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    uint64_t type = attr->sample_type;

    if (type & PERF_SAMPLE_IDENTIFIER)
        return (struct id_place){1, 1};
    if (type & PERF_SAMPLE_ID)
        return (struct id_place){1 + bit_count(type & before), 1 + bit_count(type & after)};
    return (struct id_place){0, 0};
}

uint64_t record_event_id(struct bytes raw, const struct perf_event_attr *attr)
{
    struct id_place place = id_place(attr);
    size_t words = word_count(record_without_excess(raw, attr)); /* the header is word 0 */

    if (!place.from_start)
        return 0;
    if (load_u32(raw.data) == PERF_RECORD_SAMPLE)
        return place.from_start < words ? word_at(raw, place.from_start) : 0;
    return attr->sample_id_all && place.from_end < words ? word_at(raw, words - place.from_end) : 0;
}

bool ids_line_up(const struct perf_event_attr *first, const struct perf_event_attr *second)
{
    struct id_place one = id_place(first), other = id_place(second);

    return one.from_start && one.from_start == other.from_start && one.from_end == other.from_end &&
           first->sample_id_all == second->sample_id_all;
}
