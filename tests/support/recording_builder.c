#include "tests/support/recording_builder.h"

#include "tests/support/sched_switch.h"
#include "tests/support/workspace.h"

#define PT_PMU_TYPE 8
#define SCHED_SWITCH_EVENT SIZE_MAX

void builder_init(struct recording_builder *builder)
{
    *builder = (struct recording_builder){
        .config = PT_CONFIG_ENABLE | PT_CONFIG_BRANCH | PT_CONFIG_TSC,
        .info = {.type = AUXTRACE_INTEL_PT,
                 .pmu_type = PT_PMU_TYPE,
                 .time_multiplier = 1,
                 .has_time_zero = 1,
                 .tsc_bit = PT_CONFIG_TSC,
                 .no_return_compression_bit = PT_CONFIG_NO_RETURN_COMPRESSION,
                 .mtc_bit = PT_CONFIG_MTC,
                 .mtc_period_bits = UINT64_C(0xf) << PT_CONFIG_MTC_PERIOD_SHIFT,
                 .tsc_ctc_numerator = 10,
                 .tsc_ctc_denominator = 1,
                 .cyc_bit = PT_CONFIG_CYC,
                 .max_non_turbo_ratio = 10},
        .features = {.hostname = "example",
                     .os_release = "6.12.0-example",
                     .perf_version = "6.12",
                     .arch = "x86_64",
                     .cpu_description = "Example processor",
                     .cpuid = "GenuineIntel,6,85,4",
                     .cpus_available = 8,
                     .cpus_online = 8},
    };
    VECTOR_PUSH(builder->features.pmus, (struct pmu_mapping){PT_PMU_TYPE, "intel_pt"});
    builder->events.items = allocate(BUILDER_FIRST_OWN_EVENT, sizeof(struct builder_event));
    builder->events.count = builder->events.capacity = BUILDER_FIRST_OWN_EVENT;
}

void builder_free(struct recording_builder *builder)
{
    features_free(&builder->features);
    VECTOR_FREE(builder->events);
    VECTOR_FREE(builder->tracepoints);
    VECTOR_FREE(builder->rings);
    table_free(&builder->ring_numbers);
    VECTOR_FREE(builder->records);
    arena_free(&builder->arena);
}

size_t builder_guest_ring(struct recording_builder *builder, struct builder_ring ring)
{
    uint64_t host = load_u64(&ring), guest = load_u64((const char *)&ring + 8);
    size_t *number = table_get(&builder->ring_numbers, host, guest);

    if (!number) {
        number = arena_copy(&builder->arena, &builder->rings.count, sizeof(*number));
        table_put(&builder->ring_numbers, host, guest, number);
        VECTOR_PUSH(builder->rings, ring);
    }
    return *number;
}

size_t builder_ring(struct recording_builder *builder, int32_t cpu, int32_t tid)
{
    bool per_cpu = builder->info.per_cpu_buffers;

    return builder_guest_ring(
        builder,
        (struct builder_ring){.cpu = per_cpu ? cpu : -1, .tid = per_cpu ? -1 : tid, .vcpu = -1});
}

struct builder_record *builder_add(struct recording_builder *builder, const struct record *record)
{
    bool of_trace = record->type == PERF_RECORD_AUX || record->type == PERF_RECORD_ITRACE_START;
    struct builder_record entry = {*record, of_trace ? BUILDER_TRACE_EVENT : BUILDER_TRACKING_EVENT,
                                   0};

    if (record->type < RECORD_USER_FIRST)
        entry.ring = builder_ring(builder, record->sample.cpu, record->sample.tid);
    VECTOR_PUSH(builder->records, entry);
    return &VECTOR_LAST(builder->records);
}

void builder_add_trace(struct recording_builder *builder, size_t ring, struct bytes trace,
                       uint64_t offset, uint64_t reference)
{
    trace.data = arena_copy(&builder->arena, trace.data, trace.size);
    builder_add(builder, &(struct record){.type = RECORD_AUXTRACE,
                                          .auxtrace = {.data = trace,
                                                       .offset = offset,
                                                       .reference = reference,
                                                       .index = (int32_t)ring,
                                                       .tid = builder->rings.items[ring].tid,
                                                       .cpu = builder->rings.items[ring].cpu}});
}

static void add_switch_record(struct recording_builder *builder, struct sample_fields sample,
                              struct thread_record other, uint16_t misc)
{
    bool cpu_wide = builder->info.switch_source == SWITCHES_CPU_WIDE;

    if (!cpu_wide && builder->info.switch_source != SWITCHES_PER_TASK)
        return;
    builder_add(builder, &(struct record){.type = cpu_wide ? PERF_RECORD_SWITCH_CPU_WIDE
                                                           : PERF_RECORD_SWITCH,
                                          .misc = misc,
                                          .sample = sample,
                                          .thread = other});
}

void builder_add_switch_out(struct recording_builder *builder, struct sample_fields from,
                            struct thread_record to)
{
    if (builder->info.switch_source != SWITCHES_TRACEPOINT) {
        add_switch_record(builder, from, to, PERF_RECORD_MISC_SWITCH_OUT);
        return;
    }
    struct record record = {
        .type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_KERNEL, .sample = from};

    record.sample.period = 1;
    record.sample.raw = sched_switch_payload(&builder->arena, from.tid, to.tid);
    builder_add(builder, &record)->event = SCHED_SWITCH_EVENT;
}

void builder_add_switch_in(struct recording_builder *builder, struct sample_fields to,
                           struct thread_record from)
{
    add_switch_record(builder, to, from, 0);
}

uint64_t builder_nanoseconds(const struct recording_builder *builder, uint64_t tsc)
{
    const struct auxtrace_info_record *clock = &builder->info;
    uint64_t whole = tsc >> clock->time_shift, rest = tsc - (whole << clock->time_shift);

    return clock->time_zero + whole * clock->time_multiplier +
           (rest * clock->time_multiplier >> clock->time_shift);
}

static struct builder_event describe_event(const struct recording_builder *builder, size_t index)
{
    bool switch_records = builder->info.switch_source >= SWITCHES_PER_TASK;

    if (index == BUILDER_TRACE_EVENT)
        return (struct builder_event){
            builder->kernel ? "intel_pt//" : "intel_pt//u",
            {.type = PT_PMU_TYPE, .config = builder->config, .sample_period = 1}};
    if (index == BUILDER_TRACKING_EVENT)
        return (struct builder_event){"dummy:u",
                                      {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .sample_period = 1,
                                       .exclude_kernel = 1,
                                       .exclude_hv = 1,
                                       .mmap = 1,
                                       .mmap2 = 1,
                                       .comm = 1,
                                       .comm_exec = 1,
                                       .task = 1,
                                       .context_switch = switch_records}};
    if (index < builder->events.count)
        return builder->events.items[index];
    return (struct builder_event){"sched:sched_switch",
                                  {.type = PERF_TYPE_TRACEPOINT,
                                   .config = SCHED_SWITCH_ID,
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD}};
}

uint64_t builder_event_id(size_t event, size_t ring)
{
    return 1000 * (event + 1) + ring;
}

static const struct event *write_event(const struct recording_builder *builder,
                                       struct writer *writer, size_t index)
{
    struct builder_event event = describe_event(builder, index);
    uint64_t *ids = allocate(builder->rings.count, sizeof(*ids));

    event.attr.size = sizeof(event.attr);
    event.attr.sample_id_all = 1;
    event.attr.read_format |= PERF_FORMAT_ID;
    event.attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
    if (!builder->untimed)
        event.attr.sample_type |= PERF_SAMPLE_TIME;
    if (builder->info.per_cpu_buffers)
        event.attr.sample_type |= PERF_SAMPLE_CPU;
    if (!builder->kernel && event.attr.type != PERF_TYPE_TRACEPOINT)
        event.attr.exclude_kernel = event.attr.exclude_hv = 1;
    for (size_t ring = 0; ring < builder->rings.count; ring++)
        ids[ring] = builder_event_id(index, ring);
    const struct event *written =
        writer_add_event(writer, event.name, &event.attr, ids, builder->rings.count);

    free(ids);
    return written;
}

static void write_id_index(const struct recording_builder *builder, struct writer *writer,
                           size_t first_event, size_t event_count)
{
    VECTOR(struct event_id) ids = {0};

    for (size_t event = first_event; event < event_count; event++)
        for (size_t index = 0; index < builder->rings.count; index++) {
            const struct builder_ring *ring = &builder->rings.items[index];

            VECTOR_PUSH(ids, (struct event_id){.id = builder_event_id(event, index),
                                               .index = (int32_t)index,
                                               .cpu = ring->cpu,
                                               .tid = ring->tid,
                                               .machine_pid = ring->machine_pid,
                                               .vcpu = ring->vcpu});
        }
    writer_add_id_index(writer, ids.items, ids.count);
    VECTOR_FREE(ids);
}

static void write_old_info(struct writer *writer, const struct auxtrace_info_record *info)
{
    struct {
        struct perf_event_header header;
        uint64_t words[11];
    } raw = {
        {RECORD_AUXTRACE_INFO, 0, sizeof(raw)},
        {info->type, info->pmu_type, info->time_shift, info->time_multiplier, info->time_zero,
         info->has_time_zero, info->tsc_bit, info->no_return_compression_bit, info->switch_source,
         info->snapshot_mode, info->per_cpu_buffers},
    };

    writer_copy(writer, &(struct record){.type = RECORD_AUXTRACE_INFO,
                                         .raw = {(const uint8_t *)&raw, sizeof(raw)}});
}

static void write_trace_settings(const struct recording_builder *builder, struct writer *writer)
{
    const struct auxtrace_info_record *info = &builder->info;

    if (builder->old_info) {
        write_old_info(writer, info);
        return;
    }
    writer_add(writer, &(struct record){.type = RECORD_TIME_CONV,
                                        .time_conv = {.shift = info->time_shift,
                                                      .multiplier = info->time_multiplier,
                                                      .zero = info->time_zero}});
    writer_add(writer, &(struct record){.type = RECORD_AUXTRACE_INFO, .auxtrace_info = *info});
}

static void note_sample_times(const struct recording_builder *builder, struct features *features)
{
    VECTOR_EACH (entry, builder->records) {
        uint64_t time = entry->record.sample.time;

        if (entry->record.type != PERF_RECORD_SAMPLE || builder->untimed)
            continue;
        if (!features->first_sample_time || time < features->first_sample_time)
            features->first_sample_time = time;
        if (time > features->last_sample_time)
            features->last_sample_time = time;
    }
}

void builder_write(const struct recording_builder *builder, const char *folder, const char *path)
{
    bool tracepoint = builder->info.switch_source == SWITCHES_TRACEPOINT;
    size_t first_event = builder->no_trace ? BUILDER_TRACKING_EVENT : BUILDER_TRACE_EVENT;
    size_t event_count = builder->events.count + tracepoint;
    const struct event **events = allocate(event_count, sizeof(*events));
    struct features features = builder->features;
    struct writer_options format = builder->format;
    struct text tracing_data = {0};
    struct failure failure;
    FILE *stream = workspace_create(folder, path);

    if (tracepoint || builder->tracepoints.count)
        features.sections[FEATURE_TRACING_DATA] =
            tracing_data_with(&tracing_data, builder->tracepoints.items, builder->tracepoints.count,
                              builder->printk_formats ? builder->printk_formats : "");
    note_sample_times(builder, &features);
    format.features = &features;
    struct writer *writer = writer_new(stream, path, &format);

    for (size_t index = first_event; index < event_count; index++)
        events[index] = write_event(builder, writer, index);
    write_id_index(builder, writer, first_event, event_count);
    if (!builder->no_trace)
        write_trace_settings(builder, writer);
    VECTOR_EACH (entry, builder->records) {
        struct record record = entry->record;
        size_t event = entry->event == SCHED_SWITCH_EVENT ? event_count - 1 : entry->event;

        if (record.type < RECORD_USER_FIRST) {
            record.event = events[event];
            record.sample.id = builder_event_id(event, entry->ring);
        }
        writer_add(writer, &record);
    }
    if (!writer_finish(writer, &failure))
        give_up("%s", failure.message);
    fclose(stream);
    text_free(&tracing_data);
    free(events);
}
