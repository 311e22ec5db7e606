/* Cycle samples (y): at the end of each period for which the trace gives a count of cycles. */
#include "synth/samples/samples.h"

void synthesize_cycles(const struct occasion *occasion)
{
    struct synthesizer *synthesizer = occasion->synthesizer;
    struct counts baseline = occasion->stream->at_cycles;

    if (!(occasion->step->kinds & STEP_INSTRUCTION) || !synthesizer->itrace->cycles)
        return;

    struct counts ipc = take_ipc(synthesizer, occasion->step, occasion->stream->total, &baseline);

    if (!ipc.cycles || skip_sample(synthesizer))
        return;
    occasion->stream->at_cycles = baseline;

    struct sample *sample = add_sample(occasion, SAMPLE_CYCLES);

    if (sample) {
        sample->period = ipc.cycles;
        attach_ipc(synthesizer, ipc);
    }
}
