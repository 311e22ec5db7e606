/* Event Trace samples (I): control flow events with their data, and the interrupt flag. */
#include "synth/payload.h"
#include "synth/samples/samples.h"

static void add_event(const struct occasion *occasion)
{
    const struct step_detail *detail = occasion->step->detail;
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
    add_payload_sample(occasion, SAMPLE_EVENT, payload, size);
}

static void add_interrupt_flag(const struct occasion *occasion)
{
    const struct step *step = occasion->step;
    bool by_branch = step->kinds & STEP_BRANCH;
    struct interrupt_flag_payload payload = {
        .flags = (step->detail->interrupts_enabled ? INTERRUPT_FLAG_SET : 0U) |
                 (by_branch ? INTERRUPT_FLAG_VIA_BRANCH : 0U),
        .branch_target = by_branch ? step->to : 0,
    };
    struct sample *sample =
        add_payload_sample(occasion, SAMPLE_INTERRUPT_FLAG, &payload, sizeof(payload));

    if (sample) {
        sample->addr = payload.branch_target;
        sample->flags = step->flags;
    }
}

void synthesize_event_trace(const struct occasion *occasion)
{
    if (!occasion->synthesizer->itrace->interrupts)
        return;
    if (occasion->step->kinds & STEP_EVENT && !skip_sample(occasion->synthesizer))
        add_event(occasion);
    if (occasion->step->kinds & STEP_INTERRUPT_FLAG && !skip_sample(occasion->synthesizer))
        add_interrupt_flag(occasion);
}
