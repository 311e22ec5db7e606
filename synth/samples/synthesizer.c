#include "synth/samples/synthesizer.h"

#include "synth/samples/payload.h"

/* How far the trace can run on into the kernel before an ordinary sample gets its time. */
#define LATE_KERNEL_BRANCHES 1024

/* The fields that synthesized events take over from the PT event. */
#define INHERITED_FIELDS                                                                           \
    (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |                 \
     PERF_SAMPLE_IDENTIFIER)

static struct perf_event_attr common_attr(const struct trace_setup *setup,
                                          const struct itrace_options *itrace)
{
    const struct perf_event_attr *traced = &setup->event->attr;
    uint64_t dropped =
        (setup->per_cpu ? 0U : PERF_SAMPLE_CPU) | (itrace->branches ? PERF_SAMPLE_ADDR : 0U);

    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .sample_type = (traced->sample_type & INHERITED_FIELDS & ~dropped) | PERF_SAMPLE_IP |
                       PERF_SAMPLE_TID | (setup->timing.timed ? PERF_SAMPLE_TIME : 0U),
        .sample_period = 1,
        .read_format = traced->read_format,
        .exclude_user = traced->exclude_user,
        .exclude_kernel = traced->exclude_kernel,
        .exclude_hv = traced->exclude_hv,
        .exclude_host = traced->exclude_host,
        .exclude_guest = traced->exclude_guest,
        .sample_id_all = traced->sample_id_all,
    };
}

static struct perf_event_attr attr_of(const struct synthesizer *synthesizer, enum sample_kind kind)
{
    const struct itrace_options *itrace = synthesizer->itrace;
    const struct sample_type *type = sample_type_of(kind);
    struct perf_event_attr attr = common_attr(synthesizer->setup, itrace);

    attr.config = type->config;
    attr.type = type->payload_size ? SYNTH_EVENT_TYPE : PERF_TYPE_HARDWARE;
    if (type->payload_size)
        attr.sample_type |= PERF_SAMPLE_RAW;
    else if (!type->alias)
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    if (kind == SAMPLE_BRANCH) {
        attr.sample_type |= PERF_SAMPLE_ADDR;
    } else {
        attr.sample_type |= (itrace->callchain ? PERF_SAMPLE_CALLCHAIN : 0U) |
                            (itrace->last_branch ? PERF_SAMPLE_BRANCH_STACK : 0U);
        attr.branch_sample_type = itrace->last_branch ? PERF_SAMPLE_BRANCH_HW_INDEX : 0;
    }
    if (kind == SAMPLE_INSTRUCTIONS || kind == SAMPLE_CYCLES)
        attr.sample_period = itrace->period_unit == PERIOD_NANOSECONDS
                                 ? timebase_duration(&synthesizer->setup->timebase, itrace->period)
                                 : itrace->period;
    return attr;
}

static const struct event *event_for(const struct synthesizer *synthesizer,
                                     struct recording *recording, enum sample_kind kind,
                                     bool wanted)
{
    const struct sample_type *type = sample_type_of(kind);

    if (type->find_event)
        return wanted ? type->find_event(recording) : NULL;
    /* perf gives a packet that the configuration did not ask for to the first event. */
    if (!wanted || (type->is_configured && !type->is_configured(synthesizer->setup)))
        return recording_events(recording)->events.items[0];

    struct perf_event_attr attr = attr_of(synthesizer, kind);

    return recording_add_event(recording, type->payload_size ? type->name : type->alias, &attr);
}

static void add_kind(struct synthesizer *synthesizer, struct recording *recording,
                     enum sample_kind kind, bool wanted, unsigned rank)
{
    const struct sample_type *type = sample_type_of(kind);

    synthesizer->events[kind] = event_for(synthesizer, recording, kind, wanted);
    if (!wanted || !type->synthesize)
        return;

    struct sample_maker *slot = &synthesizer->makers[synthesizer->maker_count++];

    for (; slot > synthesizer->makers && slot[-1].rank > rank; slot--)
        *slot = slot[-1];
    *slot = (struct sample_maker){type->synthesize, type->steps, rank};
}

void synthesizer_init(struct synthesizer *synthesizer, struct recording *recording,
                      const struct trace_setup *setup, const struct session_options *options,
                      struct batch_builder *builder)
{
    const struct itrace_options *itrace = &options->itrace;
    size_t late_branches = setup->traces_kernel ? LATE_KERNEL_BRANCHES : 1;

    *synthesizer = (struct synthesizer){
        .itrace = itrace,
        .setup = setup,
        .features = recording_features(recording),
        .builder = builder,
        .stacks = {.keep_calls = keeps_call_stacks(itrace),
                   .mispredict_all = options->mispredict_all},
        .missing_files.samples_read_no_code = options->stores_samples,
        .branch_flags = itrace->branches ? sampled_branch_flags(itrace) : 0,
        .want_ipc = options->want_ipc,
    };
    if (keeps_last_branches(itrace))
        synthesizer->stacks.ring_size =
            itrace->last_branch_size + (itrace->add_last_branch ? late_branches : 0);
#define SAMPLE_KIND(constant, name, option, rank)                                                  \
    add_kind(synthesizer, recording, SAMPLE_##constant, itrace->option, rank);
#include "synth/sink/kinds.def"
#undef SAMPLE_KIND
}

void synthesizer_free(struct synthesizer *synthesizer)
{
    thread_stacks_free(&synthesizer->stacks);
    missing_files_free(&synthesizer->missing_files);
}

void stream_account(struct stream *stream, const struct step *step)
{
    stream->total.instructions += step->instructions;
    stream->total.cycles += step->cycles;
    if (step->kinds & STEP_NEW_TRACE)
        stream->trace_number = step->detail->trace_number;
    if (step->kinds & STEP_CBR)
        stream->cbr = step->detail->cbr;
}

void synthesize_step(struct synthesizer *synthesizer, struct stream *stream,
                     const struct step *step)
{
    const struct synth_input input = {synthesizer, stream, step};

    stream_account(stream, step);
    for (size_t index = 0; index < synthesizer->maker_count; index++) {
        const struct sample_maker *maker = &synthesizer->makers[index];

        if (step->kinds & maker->steps || !maker->steps)
            maker->synthesize(&input);
    }
    synthesize_branch(&input);
}

/* Whether samples are still to be skipped, or a CBR sample is due, at even the plainest step. */
static bool needs_slow_path(const struct synthesizer *synthesizer, const struct stream *stream)
{
    return synthesizer->skipped < synthesizer->itrace->skip ||
           (synthesizer->itrace->power && stream->reported_cbr != (uint8_t)stream->cbr);
}

/* The kind of sample that each routine step is exactly one of; SAMPLE_RECORDED if there is none. */
static enum sample_kind routine_kind(const struct synthesizer *synthesizer,
                                     const struct stream *stream, const struct flow_settings *flow)
{
    const struct itrace_options *itrace = synthesizer->itrace;
    bool sink_counts_ipc =
        synthesizer->builder->sink->counts_ipc && !itrace->instructions && !itrace->cycles;

    if (stream->stack || (flow->cycles != CYCLES_OFF && !sink_counts_ipc) ||
        needs_slow_path(synthesizer, stream))
        return SAMPLE_RECORDED;
    if (flow->sampling == SAMPLING_OFF && flow->wanted == synthesizer->branch_flags)
        return SAMPLE_BRANCH;
    if (flow->sampling == SAMPLING_INSTRUCTIONS && flow->period == 1 &&
        !synthesizer->branch_flags && instruction_samples_are_bare(itrace) &&
        stream->period_start == stream->total.instructions)
        return SAMPLE_INSTRUCTIONS;
    return SAMPLE_RECORDED;
}

bool synthesize_run(struct synthesizer *synthesizer, struct stream *stream,
                    const struct step_span *span)
{
    enum sample_kind kind =
        span->routine ? routine_kind(synthesizer, stream, span->routine) : SAMPLE_RECORDED;

    if (kind == SAMPLE_RECORDED)
        return false;

    struct counts *total = &stream->total, *at_branch = &stream->at_branch;
    struct step_run run = {
        .common = host_template(synthesizer, stream, kind),
        .steps = span->steps,
        .count = (uint32_t)span->count,
        .approximate_ipc = synthesizer->itrace->approximate_ipc,
        .since_ipc = {total->instructions - at_branch->instructions,
                      total->cycles - at_branch->cycles},
        .references = span->references,
    };

    if (!batch_builder_add_run(synthesizer->builder, &run))
        return false;
    /* With branches alone, nothing shows the totals but their IPC. */
    if (kind == SAMPLE_INSTRUCTIONS)
        stream->period_start = total->instructions += span->count;
    else
        *total = (struct counts){at_branch->instructions + run.since_ipc.instructions,
                                 at_branch->cycles + run.since_ipc.cycles};
    return true;
}

size_t synthesize_plain(struct synthesizer *synthesizer, struct stream *stream,
                        const struct step *steps, size_t count)
{
    if (needs_slow_path(synthesizer, stream))
        return 0;
    return steps->kinds & STEP_INSTRUCTION
               ? synthesize_plain_instructions(synthesizer, stream, steps, count)
               : synthesize_plain_branches(synthesizer, stream, steps, count);
}

void synthesizer_add_stacks(struct synthesizer *synthesizer, struct sample *sample)
{
    const struct itrace_options *itrace = synthesizer->itrace;
    const struct thread_stack *stack =
        thread_stack_of(&synthesizer->stacks, sample->context->view.thread, sample->context->cpu);
    struct sample_detail *detail = batch_builder_detail(synthesizer->builder);
    struct thread_stack_query query = {.ip = sample->ip,
                                       .kernel_start = synthesizer->kernel_start,
                                       .late = true,
                                       .arena = batch_builder_arena(synthesizer->builder)};

    sample->depth = thread_stack_depth(stack);
    if (itrace->add_callchain && !detail->callchain) {
        query.size = itrace->callchain_size + 1;
        thread_stack_callchain(stack, &query, detail);
    }
    if (itrace->add_last_branch && !detail->last_branches) {
        query.size = itrace->last_branch_size;
        thread_stack_last_branches(stack, &query, detail);
    }
}
