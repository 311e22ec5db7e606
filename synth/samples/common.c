#include "synth/samples/samples.h"

bool skip_sample(struct synthesizer *synthesizer)
{
    if (synthesizer->skipped >= synthesizer->itrace->skip)
        return false;
    synthesizer->skipped++;
    return true;
}

struct sample *add_bare_sample(const struct occasion *occasion, enum sample_kind kind)
{
    struct synthesizer *synthesizer = occasion->synthesizer;
    const struct step *step = occasion->step;
    const struct stream *stream = occasion->stream;
    struct sample_mould mould = host_mould(synthesizer, stream, kind);
    bool in_guest = step->kinds & (step->from ? STEP_FROM_GUEST : STEP_TO_GUEST);

    if (in_guest)
        mould.context = stream->guest_context;
    else if (step->to && step->kinds & STEP_TO_GUEST)
        mould.context = stream->crossing_context;
    if (!mould.context)
        return NULL;
    if (!step->instruction)
        missing_files_note_sample(&synthesizer->missing_files, &mould.context->view, step->from);

    struct sample *sample = sample_output_add(synthesizer->output);

    cast_sample(sample, &mould, step,
                mould.context == stream->context ? history_depth(stream->history) : 0);
    if (in_guest)
        sample->cpumode = (step->from ? step->from : step->to) >> 63 ? PERF_RECORD_MISC_GUEST_KERNEL
                                                                     : PERF_RECORD_MISC_GUEST_USER;
    return sample;
}

struct sample *add_sample(const struct occasion *occasion, enum sample_kind kind)
{
    struct synthesizer *synthesizer = occasion->synthesizer;
    const struct itrace_options *itrace = synthesizer->itrace;
    struct sample *sample = add_bare_sample(occasion, kind);
    struct history_query query = {.ip = occasion->step->from,
                                  .kernel_start = synthesizer->kernel_start,
                                  .arena = sample_output_arena(synthesizer->output)};

    if (sample && itrace->callchain) {
        query.size = itrace->callchain_size + 1;
        history_callchain(occasion->stream->history, &query,
                          sample_output_detail(synthesizer->output));
    }
    if (sample && itrace->last_branch) {
        query.size = itrace->last_branch_size;
        history_last_branches(occasion->stream->history, &query,
                              sample_output_detail(synthesizer->output));
    }
    return sample;
}

struct sample *add_payload_sample(const struct occasion *occasion, enum sample_kind kind,
                                  const void *payload, size_t size)
{
    struct sample_output *output = occasion->synthesizer->output;
    struct sample *sample = add_sample(occasion, kind);

    if (!sample)
        return NULL;
    /* Here no address means that none is known, not that trace begins. */
    if (!sample->ip)
        sample->flags = 0;
    sample_output_detail(output)->payload =
        (struct bytes){arena_copy(sample_output_arena(output), payload, size), size};
    return sample;
}
