/* Power samples (p): a core going to sleep (MWAIT, PWRE, EXSTOP) and waking (PWRX). */
#include "synth/samples/payload.h"
#include "synth/samples/samples.h"

#define IN_PACKET(bit) (PAYLOAD_BIT(power_payload, packet) + (bit))

static bool has_power_events(const struct trace_setup *setup)
{
    return setup->power_events;
}

static void add_packet(const struct synth_input *input, enum sample_kind kind, uint64_t packet)
{
    struct power_payload payload = {.packet = packet};

    if (!skip_sample(input->synthesizer))
        add_payload_sample(input, kind, &payload, sizeof(payload));
}

static void add_mwait(const struct synth_input *input)
{
    add_packet(input, SAMPLE_MWAIT, input->step->detail->mwait);
}

const struct sample_type mwait_samples = {
    .name = "mwait",
    .steps = STEP_MWAIT,
    .synthesize = add_mwait,
    .config = SYNTH_MWAIT,
    .is_configured = has_power_events,
    .payload_size = sizeof(struct power_payload),
    .members = {{"hints", "hints", IN_PACKET(0), 8, MEMBER_BITS},
                {"extensions", "extensions", IN_PACKET(32), 2, MEMBER_BITS}},
};

static void add_entry(const struct synth_input *input)
{
    add_packet(input, SAMPLE_POWER_ENTRY, input->step->detail->power_entry);
}

const struct sample_type power_entry_samples = {
    .name = "pwre",
    .steps = STEP_POWER_ENTRY,
    .synthesize = add_entry,
    .config = SYNTH_POWER_ENTRY,
    .is_configured = has_power_events,
    .payload_size = sizeof(struct power_payload),
    .members = {{"hw", "hw", IN_PACKET(7), 1, MEMBER_FLAG},
                {"cstate", "cstate", IN_PACKET(12), 4, MEMBER_NUMBER},
                {"sub_cstate", "sub-cstate", IN_PACKET(8), 4, MEMBER_NUMBER}},
};

static void add_stop(const struct synth_input *input)
{
    struct execution_stop_payload payload = {input->step->detail->exact_ip};

    if (!skip_sample(input->synthesizer))
        add_payload_sample(input, SAMPLE_EXECUTION_STOP, &payload, sizeof(payload));
}

const struct sample_type execution_stop_samples = {
    .name = "exstop",
    .steps = STEP_EXECUTION_STOP,
    .synthesize = add_stop,
    .config = SYNTH_EXECUTION_STOP,
    .is_configured = has_power_events,
    .payload_size = sizeof(struct execution_stop_payload),
    .members = {{"has_ip", "IP", PAYLOAD_BIT(execution_stop_payload, has_ip), 1, MEMBER_FLAG}},
};

static void add_exit(const struct synth_input *input)
{
    add_packet(input, SAMPLE_POWER_EXIT, input->step->detail->power_exit);
}

const struct sample_type power_exit_samples = {
    .name = "pwrx",
    .steps = STEP_POWER_EXIT,
    .synthesize = add_exit,
    .config = SYNTH_POWER_EXIT,
    .is_configured = has_power_events,
    .payload_size = sizeof(struct power_payload),
    .members = {{"deepest_cstate", "deepest cstate", IN_PACKET(0), 4, MEMBER_NUMBER},
                {"last_cstate", "last cstate", IN_PACKET(4), 4, MEMBER_NUMBER},
                {"wake_reason", "wake reason", IN_PACKET(8), 4, MEMBER_BITS}},
};
