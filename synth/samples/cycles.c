/* Cycle samples (y): at the end of each period for which the trace gives a count of cycles. */
#include "synth/samples/samples.h"

static void synthesize(const struct synth_input *input)
{
    struct synthesizer *synthesizer = input->synthesizer;
    struct counts baseline = input->stream->at_cycles;
    struct counts ipc = take_ipc(synthesizer, input->step, input->stream->total, &baseline);

    if (!ipc.cycles || skip_sample(synthesizer))
        return;
    input->stream->at_cycles = baseline;

    struct sample *sample = add_sample(input, SAMPLE_CYCLES);

    if (sample) {
        sample->period = ipc.cycles;
        attach_ipc(synthesizer, sample, ipc);
    }
}

const struct sample_type cycle_samples = {
    .name = "cycles",
    .steps = STEP_INSTRUCTION,
    .synthesize = synthesize,
    .config = PERF_COUNT_HW_CPU_CYCLES,
};
