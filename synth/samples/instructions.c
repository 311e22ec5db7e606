/* Instruction samples (i): one at the end of each period. */
#include "synth/samples/samples.h"

void synthesize_instructions(const struct occasion *occasion)
{
    struct synthesizer *synthesizer = occasion->synthesizer;
    struct stream *stream = occasion->stream;

    if (!(occasion->step->kinds & STEP_INSTRUCTION) || !synthesizer->itrace->instructions ||
        skip_sample(synthesizer))
        return;

    struct counts ipc = take_ipc(occasion, &stream->at_instruction);
    struct sample *sample = add_sample(occasion, SAMPLE_INSTRUCTIONS);

    if (sample) {
        if (!synthesizer->itrace->quick)
            sample->period = stream->total.instructions - stream->period_start;
        attach_ipc(synthesizer, ipc);
    }
    stream->period_start = stream->total.instructions;
}

size_t synthesize_plain_instructions(struct synthesizer *synthesizer, struct stream *stream,
                                     const struct step *steps, size_t count)
{
    const struct itrace_options *itrace = synthesizer->itrace;
    struct sample_batch *batch = synthesizer->output->batch;
    struct sample *samples = batch->samples + batch->count;
    size_t room = batch->capacity - batch->count;
    /* A branch that is only an instruction to the options is just as plain. */
    uint32_t ignored =
        STEP_EXACT_CYCLES | (synthesizer->branch_flags || stream->history ? 0 : STEP_BRANCH);
    const struct sample_mould mould = host_mould(synthesizer, stream, SAMPLE_INSTRUCTIONS);
    uint32_t depth = history_depth(stream->history);
    uint64_t earlier = stream->total.instructions - stream->period_start;
    uint64_t instructions = 0;
    size_t done = 0;

    if (!itrace->instructions || itrace->quick || itrace->callchain || itrace->last_branch ||
        synthesizer->setup->flow.cycles != CYCLES_OFF)
        return 0;
    count = count < room ? count : room;
    for (; done < count && (steps[done].kinds & ~ignored) == STEP_INSTRUCTION; done++) {
        cast_sample(&samples[done], &mould, &steps[done], depth);
        samples[done].period = steps[done].instructions;
        instructions += steps[done].instructions;
    }
    if (done) {
        samples[0].period += earlier;
        stream->period_start = stream->total.instructions += instructions;
        batch->count += done;
    }
    return done;
}
