/* Instruction samples (i): one at the end of each period. */
#include "synth/samples/samples.h"

static void synthesize(const struct synth_input *input)
{
    struct synthesizer *synthesizer = input->synthesizer;
    struct stream *stream = input->stream;

    if (skip_sample(synthesizer))
        return;

    struct counts ipc = take_ipc(synthesizer, input->step, stream->total, &stream->at_instruction);
    struct sample *sample = add_sample(input, SAMPLE_INSTRUCTIONS);

    if (sample) {
        if (!synthesizer->itrace->quick)
            sample->period = stream->total.instructions - stream->period_start;
        attach_ipc(synthesizer, sample, ipc);
    }
    stream->period_start = stream->total.instructions;
}

const struct sample_type instruction_samples = {
    .name = "instructions",
    .steps = STEP_INSTRUCTION,
    .synthesize = synthesize,
    .config = PERF_COUNT_HW_INSTRUCTIONS,
};

size_t synthesize_plain_instructions(struct synthesizer *synthesizer, struct stream *stream,
                                     const struct step *steps, size_t count)
{
    struct batch *batch = batch_builder_room(synthesizer->builder);
    struct selector *selector = &synthesizer->builder->selector;
    struct sample *sample = batch->samples + batch->count;
    size_t room = batch_room(batch);
    /* A branch that is only an instruction to the options is just as plain. */
    uint32_t ignored =
        STEP_EXACT_CYCLES | (synthesizer->branch_flags || stream->stack ? 0 : STEP_BRANCH);
    const struct sample_template common = host_template(synthesizer, stream, SAMPLE_INSTRUCTIONS);
    uint32_t depth = thread_stack_depth(stream->stack);
    bool with_ipc = synthesizer->want_ipc;
    struct counts total = stream->total;
    uint64_t period_start = stream->period_start;
    size_t done = 0;

    if (!instruction_samples_are_bare(synthesizer->itrace))
        return 0;
    count = count < room ? count : room;
    for (; done < count && (steps[done].kinds & ~ignored) == STEP_INSTRUCTION; done++) {
        const struct step *step = &steps[done];

        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
        total.instructions += step->instructions;
        total.cycles += step->cycles;
        fill_sample(sample, &common, step, depth);
        sample->period = total.instructions - period_start;
        period_start = total.instructions;
        if (with_ipc)
            sample->ipc = take_ipc(synthesizer, step, total, &stream->at_instruction);
        sample += selector_keeps(selector, sample);
    }
    stream->total = total;
    stream->period_start = period_start;
    batch->count = (size_t)(sample - batch->samples);
    return done;
}
