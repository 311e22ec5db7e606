/* CBR samples (p): the core's frequency, at first and whenever it changes. */
#include "synth/samples/payload.h"
#include "synth/samples/samples.h"

/* sN does not count these, but holds them back until this few samples are left to skip. */
#define SKIP_MARGIN 4

static void synthesize(const struct synth_input *input)
{
    const struct synthesizer *synthesizer = input->synthesizer;
    struct stream *stream = input->stream;
    uint8_t ratio = (uint8_t)stream->cbr;

    if (ratio == stream->reported_cbr ||
        synthesizer->skipped + SKIP_MARGIN < synthesizer->itrace->skip)
        return;
    stream->reported_cbr = ratio;

    struct cbr_payload payload = {
        .ratio = ratio,
        .reserved_low = (uint8_t)(stream->cbr >> 8),
        .max_non_turbo_ratio = (uint8_t)synthesizer->setup->base_ratio,
        .reserved_high = (uint8_t)(synthesizer->setup->base_ratio >> 8),
        .kilohertz = ratio * synthesizer->setup->timing.kilohertz_per_cbr,
    };

    add_payload_sample(input, SAMPLE_CBR, &payload, sizeof(payload));
}

const struct sample_type cbr_samples = {
    .name = "cbr",
    .synthesize = synthesize,
    .config = SYNTH_CBR,
    .payload_size = sizeof(struct cbr_payload),
    .members = {{"cbr", NULL, PAYLOAD_BIT(cbr_payload, ratio), 8, MEMBER_NUMBER},
                {"max_non_turbo_ratio", NULL, PAYLOAD_BIT(cbr_payload, max_non_turbo_ratio), 8,
                 MEMBER_NUMBER},
                {"khz", NULL, PAYLOAD_BIT(cbr_payload, kilohertz), 32, MEMBER_NUMBER}},
};
