#include "synth/samples/samples.h"

bool skip_sample(struct synthesizer *synthesizer)
{
    if (synthesizer->skipped >= synthesizer->itrace->skip)
        return false;
    synthesizer->skipped++;
    return true;
}

bool describe_step(const struct synth_input *input, enum sample_kind kind, struct sample *sample)
{
    struct synthesizer *synthesizer = input->synthesizer;
    const struct step *step = input->step;
    const struct stream *stream = input->stream;
    struct sample_template common = host_template(synthesizer, stream, kind);
    bool in_guest = step->kinds & (step->from ? STEP_FROM_GUEST : STEP_TO_GUEST);

    if (in_guest)
        common.context = stream->guest_context;
    else if (step->to && step->kinds & STEP_TO_GUEST)
        common.context = stream->crossing_context;
    if (!common.context)
        return false;
    if (!step->instruction)
        missing_files_note_sample(&synthesizer->missing_files, &common.context->view, step->from);
    fill_sample(sample, &common, step,
                common.context == stream->context ? thread_stack_depth(stream->stack) : 0);
    if (in_guest)
        sample->cpumode = (step->from ? step->from : step->to) >> 63 ? PERF_RECORD_MISC_GUEST_KERNEL
                                                                     : PERF_RECORD_MISC_GUEST_USER;
    return true;
}

struct sample *add_bare_sample(const struct synth_input *input, enum sample_kind kind)
{
    struct sample sample;

    return describe_step(input, kind, &sample)
               ? batch_builder_add(input->synthesizer->builder, &sample)
               : NULL;
}

struct sample *add_sample(const struct synth_input *input, enum sample_kind kind)
{
    struct synthesizer *synthesizer = input->synthesizer;
    const struct itrace_options *itrace = synthesizer->itrace;
    struct sample *sample = add_bare_sample(input, kind);
    struct thread_stack_query query = {.ip = input->step->from,
                                       .kernel_start = synthesizer->kernel_start,
                                       .arena = batch_builder_arena(synthesizer->builder)};

    if (sample && itrace->callchain) {
        query.size = itrace->callchain_size + 1;
        thread_stack_callchain(input->stream->stack, &query,
                               batch_builder_detail(synthesizer->builder));
    }
    if (sample && itrace->last_branch) {
        query.size = itrace->last_branch_size;
        thread_stack_last_branches(input->stream->stack, &query,
                                   batch_builder_detail(synthesizer->builder));
    }
    return sample;
}

struct sample *add_payload_sample(const struct synth_input *input, enum sample_kind kind,
                                  const void *payload, size_t size)
{
    struct batch_builder *builder = input->synthesizer->builder;
    struct sample *sample = add_sample(input, kind);

    if (!sample)
        return NULL;
    /* Here no address means that none is known, not that trace begins. */
    if (!sample->ip)
        sample->flags = 0;
    batch_builder_detail(builder)->payload =
        (struct bytes){arena_copy(batch_builder_arena(builder), payload, size), size};
    return sample;
}
