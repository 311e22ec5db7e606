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
    size_t done = 0;

    if (!itrace->instructions || itrace->quick || itrace->callchain || itrace->last_branch ||
        synthesizer->setup->flow.cycles != CYCLES_OFF)
        return 0;
    for (; done < count && done < room && (steps[done].kinds & ~ignored) == STEP_INSTRUCTION;
         done++) {
        struct sample *sample = &samples[done];

        stream->total.instructions += steps[done].instructions;
        *sample = host_sample(synthesizer, stream, &steps[done]);
        sample->event = synthesizer->events[SAMPLE_INSTRUCTIONS];
        sample->kind = SAMPLE_INSTRUCTIONS;
        sample->period = stream->total.instructions - stream->period_start;
        stream->period_start = stream->total.instructions;
    }
    batch->count += done;
    return done;
}
