/* PTWRITE samples (w). */
#include "synth/payload.h"
#include "synth/samples/samples.h"

void synthesize_ptwrite(const struct occasion *occasion)
{
    const struct step *step = occasion->step;

    if (!(step->kinds & STEP_PTWRITE) || !occasion->synthesizer->itrace->ptwrites ||
        skip_sample(occasion->synthesizer))
        return;

    struct ptwrite_payload payload = {step->detail->exact_ip, step->detail->ptwrite};

    add_payload_sample(occasion, SAMPLE_PTWRITE, &payload, sizeof(payload));
}
