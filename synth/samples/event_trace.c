/* Event Trace samples (I): control flow events with their data, and the interrupt flag. */
#include "synth/samples/payload.h"
#include "synth/samples/samples.h"

static void add_event(const struct synth_input *input)
{
    if (skip_sample(input->synthesizer))
        return;

    const struct step_detail *detail = input->step->detail;
    struct event_payload head = {
        .type = (uint8_t)((detail->event_type & EVENT_TYPE_MASK) |
                          (detail->exact_ip ? EVENT_HAS_IP : 0)),
        .vector = detail->event_vector,
        .data_count = (uint16_t)detail->event_data_count,
    };
    uint8_t payload[sizeof(head) + EVENT_DATA_LIMIT * sizeof(struct event_data_payload)];
    size_t size = sizeof(head);

    memcpy(payload, &head, size);
    for (size_t index = 0; index < detail->event_data_count; index++) {
        struct event_data_payload data = {detail->event_data[index].type,
                                          detail->event_data[index].value};

        memcpy(payload + size, &data, sizeof(data));
        size += sizeof(data);
    }
    add_payload_sample(input, SAMPLE_EVENT, payload, size);
}

static bool has_events(const struct trace_setup *setup)
{
    return setup->control_flow_events;
}

/* Its data is a list, and has names, so each format has code for it. */
const struct sample_type event_samples = {
    .name = "evt",
    .steps = STEP_EVENT,
    .synthesize = add_event,
    .config = SYNTH_EVENT,
    .is_configured = has_events,
    .payload_size = sizeof(struct event_payload),
};

static void add_interrupt_flag(const struct synth_input *input)
{
    if (skip_sample(input->synthesizer))
        return;

    const struct step *step = input->step;
    bool by_branch = step->kinds & STEP_BRANCH;
    struct interrupt_flag_payload payload = {
        .flags = (step->detail->interrupts_enabled ? INTERRUPT_FLAG_SET : 0U) |
                 (by_branch ? INTERRUPT_FLAG_VIA_BRANCH : 0U),
        .branch_target = by_branch ? step->to : 0,
    };
    struct sample *sample =
        add_payload_sample(input, SAMPLE_INTERRUPT_FLAG, &payload, sizeof(payload));

    if (sample) {
        sample->addr = payload.branch_target;
        sample->flags = step->flags;
    }
}

static bool has_interrupt_flag(const struct trace_setup *setup)
{
    return setup->flow.event_trace;
}

const struct sample_type interrupt_flag_samples = {
    .name = "iflag",
    .steps = STEP_INTERRUPT_FLAG,
    .synthesize = add_interrupt_flag,
    .config = SYNTH_INTERRUPT_FLAG,
    .is_configured = has_interrupt_flag,
    .payload_size = sizeof(struct interrupt_flag_payload),
    .members = {{"iflag", NULL, 0, 1, MEMBER_FLAG}, {"via_branch", NULL, 1, 1, MEMBER_FLAG}},
};
