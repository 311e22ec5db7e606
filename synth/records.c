/* The recording's own records as samples: ordinary samples, side band and stored errors. */
#include "synth/delivery.h"

static struct sample_detail *add_record(struct delivery *delivery, const struct record *record,
                                        struct sample sample)
{
    sample.cpumode = record->cpumode;
    *sample_output_add(&delivery->output) = sample;

    struct sample_detail *detail = sample_output_detail(&delivery->output);

    detail->record = record_copy(record, sample_output_arena(&delivery->output));
    return detail;
}

static void add_recorded_sample(struct delivery *delivery, const struct record *record,
                                const struct event *event, uint64_t period)
{
    const struct sample_fields *fields = &record->sample;
    const struct sample_context *context =
        contexts_resolve(&delivery->contexts, identity_of_record(record), record->cpumode);

    if (!context)
        return;

    struct sample_detail *detail = add_record(delivery, record,
                                              (struct sample){.context = context,
                                                              .event = event,
                                                              .time = fields->time,
                                                              .ip = fields->ip,
                                                              .addr = fields->addr,
                                                              .period = period,
                                                              .kind = SAMPLE_RECORDED});
    struct sample_batch *batch = delivery->output.batch;

    if (fields->callchain.data) {
        detail->callchain =
            arena_copy(&batch->details, fields->callchain.data, fields->callchain.size);
        detail->callchain_count = word_count(fields->callchain);
    }
    if (fields->branches.data) {
        detail->last_branches =
            arena_copy(&batch->details, fields->branches.data, fields->branches.size);
        detail->last_branch_count = fields->branches.size / sizeof(struct last_branch);
    }
    if (delivery->setup)
        synthesizer_enrich(&delivery->synthesizer, &batch->samples[batch->count - 1]);
}

/* A counter that a sample has read becomes a sample of its own event, if it has moved. */
static void add_counter_sample(struct delivery *delivery, const struct recording *recording,
                               const struct record *record, uint64_t id, uint64_t value)
{
    const struct event_id *owner = event_list_find_id(recording_events(recording), id);

    if (!owner)
        return;

    uint64_t thread = owner->event->attr.inherit ? (uint32_t)record->sample.tid : 0;
    uint64_t *last = table_get(&delivery->counter_values, id, thread);

    if (!last) {
        last = ARENA_NEW(&delivery->memory, uint64_t);
        table_put(&delivery->counter_values, id, thread, last);
    }
    if (value != *last)
        add_recorded_sample(delivery, record, owner->event, value - *last);
    *last = value;
}

void deliver_recorded_sample(struct delivery *delivery, const struct recording *recording,
                             const struct record *record)
{
    const uint64_t format_lost = 1U << 4;
    uint64_t format = record->event->attr.read_format;
    struct bytes words = record->sample.read;
    size_t times = (size_t)__builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));

    if (!(record->event->attr.sample_type & PERF_SAMPLE_READ) || !(format & PERF_FORMAT_ID)) {
        add_recorded_sample(delivery, record, record->event, record->sample.period);
    } else if (format & PERF_FORMAT_GROUP) {
        for (size_t at = 1 + times; at + 1 < word_count(words); at += format & format_lost ? 3 : 2)
            add_counter_sample(delivery, recording, record, word_at(words, at + 1),
                               word_at(words, at));
    } else if (1 + times < word_count(words)) {
        add_counter_sample(delivery, recording, record, word_at(words, 1 + times),
                           word_at(words, 0));
    }
}

static struct identity subject_of(const struct record *record)
{
    struct identity identity = identity_of_record(record);
    struct thread_record subject = record_subject(record);

    identity.pid = subject.pid;
    identity.tid = subject.tid;
    return identity;
}

static const struct sample_context *context_of_subject(struct delivery *delivery,
                                                       struct identity identity)
{
    struct machine *machine = machine_find_guest(delivery->contexts.host, identity.machine_pid);

    if (!machine)
        machine = delivery->contexts.host;
    return contexts_of_thread(&delivery->contexts, identity,
                              machine_thread(machine, identity.pid, identity.tid));
}

void deliver_side_band(struct delivery *delivery, const struct record *record)
{
    struct identity identity = record->type < RECORD_USER_FIRST
                                   ? subject_of(record)
                                   : (struct identity){-1, -1, -1, 0, -1};

    add_record(delivery, record,
               (struct sample){.context = context_of_subject(delivery, identity),
                               .event = record->event,
                               .time = record->sample.time,
                               .kind = SAMPLE_SIDE_BAND});
}

void deliver_recorded_error(struct delivery *delivery, const struct record *record)
{
    const struct auxtrace_error_record *error = &record->auxtrace_error;
    struct identity identity = {error->pid, error->tid, error->cpu, error->machine_pid,
                                error->vcpu};

    add_record(delivery, record,
               (struct sample){.context = context_of_subject(delivery, identity),
                               .time = error->time,
                               .ip = error->ip,
                               .kind = SAMPLE_TRACE_ERROR})
        ->fault = error->code < FAULT_COUNT ? (enum trace_fault)error->code : FAULT_UNKNOWN;
}
