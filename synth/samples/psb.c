/* PSB samples (p), which say where in the trace decoding can start. */
#include "synth/payload.h"
#include "synth/samples/samples.h"

void synthesize_psb(const struct occasion *occasion)
{
    const struct step *step = occasion->step;

    if (!(step->kinds & STEP_PSB) || !occasion->synthesizer->itrace->power ||
        skip_sample(occasion->synthesizer))
        return;

    struct psb_payload payload = {.offset = step->detail->psb_offset};
    struct sample *sample = add_payload_sample(occasion, SAMPLE_PSB, &payload, sizeof(payload));

    if (sample)
        sample->flags = 0;
}
