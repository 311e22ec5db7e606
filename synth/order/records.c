/* The recording's own records as samples: ordinary samples, side band and stored errors. */
#include "synth/order/delivery.h"

/* NULL for a sample that is not selected. */
static struct sample_detail *add_record(struct delivery *delivery, const struct record *record,
                                        struct sample sample)
{
    sample.cpumode = record->cpumode;
    if (!batch_builder_add(&delivery->builder, &sample))
        return NULL;

    struct sample_detail *detail = batch_builder_detail(&delivery->builder);

    detail->record = record_copy(record, batch_builder_arena(&delivery->builder));
    return detail;
}

void deliver_recorded_sample(struct delivery *delivery, const struct record *record)
{
    const struct sample_fields *fields = &record->sample;
    const struct sample_context *context =
        contexts_resolve(&delivery->contexts, identity_of_record(record), record->cpumode);

    if (!context)
        return;
    if (delivery->setup)
        missing_files_note_sample(&delivery->synthesizer.missing_files, &context->view, fields->ip);

    struct sample_detail *detail = add_record(delivery, record,
                                              (struct sample){.context = context,
                                                              .event = record->event,
                                                              .time = fields->time,
                                                              .ip = fields->ip,
                                                              .addr = fields->addr,
                                                              .period = fields->period,
                                                              .kind = SAMPLE_RECORDED});
    struct batch *batch = &delivery->builder.batch;

    if (!detail)
        return;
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
        synthesizer_add_stacks(&delivery->synthesizer, &batch->samples[batch->count - 1]);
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
        ->error = error->code < ERROR_COUNT ? (enum trace_error)error->code : ERROR_UNKNOWN;
}
