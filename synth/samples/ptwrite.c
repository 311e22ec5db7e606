/* PTWRITE samples (w). */
#include "synth/samples/payload.h"
#include "synth/samples/samples.h"

static void synthesize(const struct synth_input *input)
{
    const struct step_detail *detail = input->step->detail;
    struct ptwrite_payload payload = {detail->exact_ip, detail->ptwrite};

    if (!skip_sample(input->synthesizer))
        add_payload_sample(input, SAMPLE_PTWRITE, &payload, sizeof(payload));
}

const struct sample_type ptwrite_samples = {
    .name = "ptwrite",
    .steps = STEP_PTWRITE,
    .synthesize = synthesize,
    .config = SYNTH_PTWRITE,
    .payload_size = sizeof(struct ptwrite_payload),
    .members = {{"has_ip", NULL, PAYLOAD_BIT(ptwrite_payload, has_ip), 1, MEMBER_FLAG},
                {"payload", NULL, PAYLOAD_BIT(ptwrite_payload, value), 64, MEMBER_BITS}},
};
