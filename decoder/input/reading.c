/* Delivers the records of an open recording, in the order of the file or in that of time. */
#include "decoder/input/recording_state.h"

#include <inttypes.h>

/* How much of one file in a directory is read before the next has its turn, as in perf. */
#define TURN_SIZE ((uint64_t)2 << 20)
#define RELEASE_INTERVAL ((uint64_t)16 << 20)
/* Touching one byte of a mapped file makes about this much of it resident. */
#define FAULT_SIZE 65536

void pass_begin(struct pass *pass, struct recording *recording)
{
    *pass = (struct pass){.end = READ_RECORD};
    VECTOR_EACH (source, recording->sources) {
        struct splitter splitter = {.source = source, .end = UINT64_MAX};

        if (source == recording->sources.items) {
            splitter.position =
                recording->layout.pipe ? PIPE_HEADER_SIZE : recording->layout.data_offset;
            splitter.end = recording->data_end;
            pass->turn_start = splitter.position;
        }
        VECTOR_PUSH(pass->splitters, splitter);
    }
}

void pass_end(struct pass *pass)
{
    table_free(&pass->counter_values);
    arena_free(&pass->counter_memory);
    VECTOR_EACH (splitter, pass->splitters)
        splitter_free(splitter);
    VECTOR_FREE(pass->splitters);
}

/* Keeps the resident set small, however much of the files is read. */
static void note_touched(const struct recording *recording, struct pass *pass, uint64_t size)
{
    pass->touched += size;
    if (pass->touched < RELEASE_INTERVAL)
        return;
    pass->touched = 0;
    memset(pass->revisited, 0, sizeof(pass->revisited));
    VECTOR_EACH (source, recording->sources)
        byte_source_release(source, source->window);
}

/* Sorted records lie scattered, so what counts is how many pieces of the file they are in. */
static void note_revisited(struct recording *recording, const void *bytes)
{
    struct pass *pass = &recording->pass;
    uint32_t piece = (uint32_t)((uintptr_t)bytes / FAULT_SIZE);
    uint32_t *slot = &pass->revisited[piece % COUNT_OF(pass->revisited)];

    if (*slot != piece)
        note_touched(recording, pass, FAULT_SIZE);
    *slot = piece;
}

static void next_turn(struct pass *pass)
{
    pass->current = (pass->current + 1) % pass->splitters.count;
    pass->turn_start = pass->splitters.items[pass->current].position;
}

static enum read_result next_raw(struct pass *pass, struct raw_record *raw)
{
    for (size_t ended = 0; ended < pass->splitters.count; ended++) {
        struct splitter *splitter = &pass->splitters.items[pass->current];
        enum read_result result = splitter_next(splitter, raw, &pass->failure);

        if (result == READ_END || splitter->position - pass->turn_start >= TURN_SIZE)
            next_turn(pass);
        if (result != READ_END)
            return result;
    }
    return READ_END;
}

static const char *parse(const struct recording *recording, const struct raw_record *raw,
                         struct record *record)
{
    const struct description *description = &recording->description;
    bool from_kernel = load_u32(raw->bytes.data) < RECORD_USER_FIRST;
    const struct event *event = from_kernel ? description_event_of(description, raw->bytes) : NULL;
    const char *fault = record_parse(record, raw->bytes, event);
    const struct event_id *id;

    record->offset = raw->offset;
    if (from_kernel && !event)
        return "it belongs to none of the recording's events";
    if (record->type == RECORD_AUXTRACE) {
        record->auxtrace.data = raw->payload;
        record->auxtrace.file_offset = raw->offset;
    } else if (record->type == RECORD_TRACING_DATA) {
        record->tracing_data = raw->payload;
    } else if (event && (id = event_list_find_id(&description->events, record->sample.id))) {
        record->sample.machine_pid = id->machine_pid;
        record->sample.vcpu = id->vcpu;
    }
    return fault;
}

/* Reads the next record into the pass. Once a pass has ended, it says so at every call. */
static enum read_result advance(struct recording *recording, struct pass *pass,
                                struct raw_record *raw)
{
    enum read_result result = pass->end == READ_RECORD ? next_raw(pass, raw) : pass->end;
    struct record *record = &pass->record;
    const char *fault;

    if (result != READ_RECORD)
        return result == READ_WOULD_BLOCK ? result : (pass->end = result);
    note_touched(recording, pass, raw->bytes.size + raw->payload.size);
    fault = parse(recording, raw, record);
    if (!fault && record_is_description(record->type) &&
        ++pass->descriptions > recording->descriptions_applied) {
        fault = description_apply(&recording->description, record);
        recording->descriptions_applied += !fault;
    }
    if (!fault)
        return READ_RECORD;
    fail(&pass->failure, "%s: damaged %s record at offset %#" PRIx64 ": %s", raw->source->name,
         record_type_name(record->type), raw->offset, fault);
    return pass->end = READ_FAILED;
}

static enum read_result advance_for_caller(struct recording *recording, struct raw_record *raw)
{
    struct record *record = &recording->pass.record;
    enum read_result result = advance(recording, &recording->pass, raw);

    if (result == READ_RECORD && record->type == RECORD_AUXTRACE)
        record->auxtrace.data = recording_keep(recording, record->auxtrace.data);
    if (result == READ_RECORD && record->type == RECORD_AUXTRACE_INFO)
        recording->unsorted = false;
    return result;
}

static enum read_result conclude(struct recording *recording, enum read_result result,
                                 struct failure *failure)
{
    if (result == READ_FAILED)
        *failure = recording->pass.failure;
    if (result != READ_END)
        return result;
    VECTOR_EACH (splitter, recording->pass.splitters) {
        if (splitter->cut_short && !recording->cut_short)
            warn_user("%s: the data is cut short in the middle of a record; the rest was read",
                      splitter->source->name);
        recording->cut_short |= splitter->cut_short;
    }
    return result;
}

enum read_result recording_next_in_file(struct recording *recording, const struct record **record,
                                        struct failure *failure)
{
    struct raw_record raw;

    *record = &recording->pass.record;
    return conclude(recording, advance_for_caller(recording, &raw), failure);
}

static bool must_wait(const struct recording *recording, const struct record *record)
{
    if (recording->unsorted || !record->event || record->sample.time == 0 ||
        record->sample.time == NO_TIME)
        return false;
    /* Where side band has no time, perf leaves a file's samples unsorted too. */
    return recording->layout.pipe || recording->description.recorded.items[0]->attr.sample_id_all;
}

static bool take_queued(struct recording *recording)
{
    struct raw_record raw;

    /* An event that came later in a pipe can disown a record that was sound when it was read. */
    do {
        if (!record_queue_take(&recording->queue, &raw))
            return false;
    } while (parse(recording, &raw, &recording->pass.record));
    if (!recording->queue.lent)
        note_revisited(recording, raw.bytes.data);
    if (recording->queue.overflowed && !recording->warned_of_order)
        warn_user("%s: more than %zu MiB of records wait to be sorted, so some may be out of order",
                  recording->name, QUEUE_MEMORY_LIMIT >> 20);
    recording->warned_of_order |= recording->queue.overflowed;
    return true;
}

static enum read_result next_in_time(struct recording *recording)
{
    const struct record *record = &recording->pass.record;

    while (!take_queued(recording)) {
        struct raw_record raw;
        enum read_result result = advance_for_caller(recording, &raw);

        if (result == READ_RECORD && must_wait(recording, record)) {
            record_queue_add(&recording->queue, &raw, record->sample.time);
        } else if ((result == READ_END || result == READ_FAILED) && recording->queue.heap.count) {
            record_queue_mark_end(&recording->queue);
        } else {
            if (result == READ_RECORD && record->type == RECORD_FINISHED_ROUND &&
                !recording->rounds_ignored)
                record_queue_mark_round(&recording->queue);
            return result;
        }
    }
    return READ_RECORD;
}

/* An inherited counter counts for each thread apart. */
static uint64_t *last_value_of(struct pass *pass, const struct event_id *id, int32_t tid)
{
    uint64_t thread = id->event->attr.inherit ? (uint32_t)tid : 0;
    uint64_t *value = table_get(&pass->counter_values, id->id, thread);

    if (!value) {
        value = ARENA_NEW(&pass->counter_memory, uint64_t);
        table_put(&pass->counter_values, id->id, thread, value);
    }
    return value;
}

/* Turns the next counter that moved into a sample of that counter's event. */
static bool next_counter_sample(struct recording *recording)
{
    struct record *record = &recording->pass.record;
    struct counter_value counter;

    while (recording->counted.event &&
           sample_counter(&recording->counted, recording->next_counter++, &counter)) {
        const struct event_id *id = event_list_find_id(&recording->description.events, counter.id);
        uint64_t *last =
            id ? last_value_of(&recording->pass, id, recording->counted.sample.tid) : NULL;

        if (!last || *last == counter.value)
            continue;
        *record = recording->counted;
        record->leader = record->event;
        record->event = id->event;
        record->sample.id = counter.id;
        record->sample.period = counter.value - *last;
        *last = counter.value;
        recording->counted.sample.aux = (struct bytes){0}; /* the trace comes only once */
        return true;
    }
    recording->counted.event = NULL;
    return false;
}

enum read_result recording_next(struct recording *recording, const struct record **record,
                                struct failure *failure)
{
    const struct record *next = *record = &recording->pass.record;

    while (!next_counter_sample(recording)) {
        enum read_result result = next_in_time(recording);

        if (result != READ_RECORD || !next->sample.read.data ||
            !(next->event->attr.read_format & PERF_FORMAT_ID))
            return conclude(recording, result, failure);
        recording->counted = *next;
        recording->next_counter = 0;
    }
    return READ_RECORD;
}

void recording_ignore_rounds(struct recording *recording)
{
    recording->rounds_ignored = true;
}

void recording_leave_unsorted(struct recording *recording)
{
    recording->unsorted = true;
}

void recording_rewind(struct recording *recording)
{
    pass_end(&recording->pass);
    pass_begin(&recording->pass, recording);
    record_queue_free(&recording->queue);
    recording->counted.event = NULL;
}

void recording_progress(const struct recording *recording, uint64_t *done, uint64_t *total)
{
    *done = *total = 0;
    VECTOR_EACH (splitter, recording->pass.splitters) {
        uint64_t size = splitter->source->window.size;

        *done += splitter->position;
        if (!splitter->source->streaming)
            *total += size < splitter->end ? size : splitter->end;
    }
}

static void scan(struct recording *recording, bool (*visit)(void *, const struct record *),
                 void *self)
{
    struct raw_record raw;
    struct pass pass;
    enum read_result result;

    pass_begin(&pass, recording);
    do
        result = advance(recording, &pass, &raw);
    while (result == READ_WOULD_BLOCK || (result == READ_RECORD && visit(self, &pass.record)));
    pass_end(&pass);
}

void recording_scan(struct recording *recording,
                    bool (*visit)(void *self, const struct record *record), void *self)
{
    if (recording_can_rewind(recording))
        scan(recording, visit, self);
}

static bool is_preamble(void *self, const struct record *record)
{
    (void)self;
    return record->offset < DESCRIPTION_SIZE_LIMIT &&
           (record_is_description(record->type) || record->type == RECORD_EVENT_TYPE ||
            record->type == RECORD_TIME_CONV);
}

void recording_read_ahead(struct recording *recording)
{
    struct byte_source *source = recording->sources.items;

    source->hold = true;
    scan(recording, is_preamble, NULL);
    source->hold = false;
}
