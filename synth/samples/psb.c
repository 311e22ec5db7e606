/* PSB samples (p), which say where in the trace decoding can start. */
#include "synth/samples/payload.h"
#include "synth/samples/samples.h"

static void synthesize(const struct synth_input *input)
{
    if (skip_sample(input->synthesizer))
        return;

    struct psb_payload payload = {.offset = input->step->detail->psb_offset};
    struct sample *sample = add_payload_sample(input, SAMPLE_PSB, &payload, sizeof(payload));

    /* The step of an event still has the flags of the last branch. */
    if (sample)
        sample->flags = 0;
}

const struct sample_type psb_samples = {
    .name = "psb",
    .steps = STEP_PSB,
    .synthesize = synthesize,
    .config = SYNTH_PSB,
    .payload_size = sizeof(struct psb_payload),
    .members = {{"offset", "psb offs", PAYLOAD_BIT(psb_payload, offset), 64, MEMBER_BITS}},
};
