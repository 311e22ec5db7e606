#include "synth/synthesizer.h"

#include "synth/payload.h"
#include "synth/samples/samples.h"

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

static void add_events(struct synthesizer *synthesizer, struct recording *recording)
{
    const struct trace_setup *setup = synthesizer->setup;
    const struct itrace_options *itrace = synthesizer->itrace;
    bool sleeps = itrace->power && setup->power_events;
    const struct {
        enum sample_kind kind;
        bool wanted;
        const char *name; /* NULL for that of the hardware event */
        uint64_t config;
    } kinds[] = {
        {SAMPLE_BRANCH, itrace->branches, NULL, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
        {SAMPLE_INSTRUCTIONS, itrace->instructions, NULL, PERF_COUNT_HW_INSTRUCTIONS},
        {SAMPLE_CYCLES, itrace->cycles, NULL, PERF_COUNT_HW_CPU_CYCLES},
        {SAMPLE_TRANSACTION, itrace->transactions, "transactions", PERF_COUNT_HW_INSTRUCTIONS},
        {SAMPLE_PTWRITE, itrace->ptwrites, "ptwrite", SYNTH_PTWRITE},
        {SAMPLE_CBR, itrace->power, "cbr", SYNTH_CBR},
        {SAMPLE_PSB, itrace->power, "psb", SYNTH_PSB},
        {SAMPLE_MWAIT, sleeps, "mwait", SYNTH_MWAIT},
        {SAMPLE_POWER_ENTRY, sleeps, "pwre", SYNTH_POWER_ENTRY},
        {SAMPLE_EXECUTION_STOP, sleeps, "exstop", SYNTH_EXECUTION_STOP},
        {SAMPLE_POWER_EXIT, sleeps, "pwrx", SYNTH_POWER_EXIT},
        {SAMPLE_EVENT, itrace->interrupts && setup->control_flow_events, "evt", SYNTH_EVENT},
        {SAMPLE_INTERRUPT_FLAG, itrace->interrupts && setup->flow.event_trace, "iflag",
         SYNTH_INTERRUPT_FLAG},
    };

    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        enum sample_kind kind = kinds[index].kind;
        struct perf_event_attr attr = common_attr(setup, itrace);

        attr.config = kinds[index].config;
        attr.type = kind <= SAMPLE_TRANSACTION ? PERF_TYPE_HARDWARE : SYNTH_EVENT_TYPE;
        attr.sample_type |= (kind < SAMPLE_TRANSACTION ? PERF_SAMPLE_PERIOD : 0U) |
                            (kind > SAMPLE_TRANSACTION ? PERF_SAMPLE_RAW : 0U);
        if (kind == SAMPLE_BRANCH) {
            attr.sample_type |= PERF_SAMPLE_ADDR;
        } else {
            attr.sample_type |= (itrace->callchain ? PERF_SAMPLE_CALLCHAIN : 0U) |
                                (itrace->last_branch ? PERF_SAMPLE_BRANCH_STACK : 0U);
            attr.branch_sample_type = itrace->last_branch ? PERF_SAMPLE_BRANCH_HW_INDEX : 0;
        }
        if (kind == SAMPLE_INSTRUCTIONS || kind == SAMPLE_CYCLES)
            attr.sample_period = itrace->period_unit == PERIOD_NANOSECONDS
                                     ? timebase_duration(&setup->timebase, itrace->period)
                                     : itrace->period;
        /* perf gives a packet that the configuration did not ask for to the first event. */
        synthesizer->events[kind] = kinds[index].wanted
                                        ? recording_add_event(recording, kinds[index].name, &attr)
                                        : recording_events(recording)->events.items[0];
    }
}

static const struct event *first_pebs_event(const struct recording *recording)
{
    VECTOR_EACH (event, recording_events(recording)->events)
        if ((*event)->attr.aux_output && (*event)->ids.count)
            return *event;
    return NULL;
}

void synthesizer_init(struct synthesizer *synthesizer, struct recording *recording,
                      const struct trace_setup *setup, const struct session_options *options,
                      struct sample_output *output)
{
    const struct itrace_options *itrace = &options->itrace;
    size_t late_branches = setup->traces_kernel ? LATE_KERNEL_BRANCHES : 1;

    *synthesizer = (struct synthesizer){
        .itrace = itrace,
        .setup = setup,
        .features = recording_features(recording),
        .output = output,
        .histories = {.keep_calls = keeps_call_stacks(itrace),
                      .mispredict_all = options->mispredict_all},
        .missing_files.samples_read_no_code = options->stores_samples,
        .branch_flags = itrace->branches ? sampled_branch_flags(itrace) : 0,
        .want_ipc = options->want_ipc,
    };
    if (keeps_last_branches(itrace))
        synthesizer->histories.ring_size =
            itrace->last_branch_size + (itrace->add_last_branch ? late_branches : 0);
    if (itrace->pebs)
        synthesizer->events[SAMPLE_PEBS] = first_pebs_event(recording);
    add_events(synthesizer, recording);
}

void synthesizer_free(struct synthesizer *synthesizer)
{
    histories_free(&synthesizer->histories);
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
    const struct occasion occasion = {synthesizer, stream, step};
    bool rare = step->kinds & ~(uint32_t)(STEP_BRANCH | STEP_INSTRUCTION | STEP_EXACT_CYCLES);

    stream_account(stream, step);
    /* PEBS comes first because its own time can be earlier than the step's. */
    if (rare) {
        synthesize_pebs(&occasion);
        synthesize_event_trace(&occasion);
        synthesize_psb(&occasion);
    }
    synthesize_cbr(&occasion);
    if (rare)
        synthesize_power(&occasion);
    synthesize_instructions(&occasion);
    synthesize_cycles(&occasion);
    if (rare) {
        synthesize_transaction(&occasion);
        synthesize_ptwrite(&occasion);
    }
    synthesize_branch(&occasion);
}

size_t synthesize_plain(struct synthesizer *synthesizer, struct stream *stream,
                        const struct step *steps, size_t count)
{
    if (synthesizer->skipped < synthesizer->itrace->skip ||
        (synthesizer->itrace->power && stream->reported_cbr != (uint8_t)stream->cbr))
        return 0;
    return steps->kinds & STEP_INSTRUCTION
               ? synthesize_plain_instructions(synthesizer, stream, steps, count)
               : synthesize_plain_branches(synthesizer, stream, steps, count);
}

void synthesizer_enrich(struct synthesizer *synthesizer, struct sample *sample)
{
    const struct itrace_options *itrace = synthesizer->itrace;
    const struct history *history =
        history_of(&synthesizer->histories, sample->context->view.thread, sample->context->cpu);
    struct sample_detail *detail = sample_output_detail(synthesizer->output);
    struct history_query query = {.ip = sample->ip,
                                  .kernel_start = synthesizer->kernel_start,
                                  .late = true,
                                  .arena = sample_output_arena(synthesizer->output)};

    missing_files_note_sample(&synthesizer->missing_files, &sample->context->view, sample->ip);
    sample->depth = history_depth(history);
    if (itrace->add_callchain && !detail->callchain) {
        query.size = itrace->callchain_size + 1;
        history_callchain(history, &query, detail);
    }
    if (itrace->add_last_branch && !detail->last_branches) {
        query.size = itrace->last_branch_size;
        history_last_branches(history, &query, detail);
    }
}
