/* Cycle samples (y): at the end of each period for which the trace gives a count of cycles. */
#include "synth/samples/samples.h"

static void synthesize(const struct occasion *occasion)
{
    struct synthesizer *synthesizer = occasion->synthesizer;
    struct counts baseline = occasion->stream->at_cycles;
    struct counts ipc = take_ipc(synthesizer, occasion->step, occasion->stream->total, &baseline);

    if (!ipc.cycles || skip_sample(synthesizer))
        return;
    occasion->stream->at_cycles = baseline;

    struct sample *sample = add_sample(occasion, SAMPLE_CYCLES);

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
