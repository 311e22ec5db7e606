#include "output/json_payload.h"

#include "output/json.h"
#include "output/payload_reader.h"

static void put_event(struct text *text, struct event_payload event, struct bytes payload)
{
    struct event_data_payload data;

    json_unsigned(text, "cfe", event.type & EVENT_TYPE_MASK);
    json_string(text, "cfe_name", trace_event_name(event.type & EVENT_TYPE_MASK));
    json_bool(text, "has_ip", event.type & EVENT_HAS_IP);
    json_unsigned(text, "vector", event.vector);
    json_open(text, "evd", '[');
    for (size_t index = 0; read_event_data(payload, index, &data); index++) {
        json_open(text, NULL, '{');
        json_unsigned(text, "type", data.type);
        json_string(text, "name", event_data_name(data.type));
        json_hex(text, "value", data.value);
        text_char(text, '}');
    }
    text_char(text, ']');
}

void json_payload(struct text *text, uint64_t config, struct bytes payload)
{
    union any_payload any;

    if (!read_payload(config, payload, &any))
        return;

    struct power_state power = power_state_of(any.power.packet);

    switch ((enum synth_config)config) {
    case SYNTH_PTWRITE:
        json_bool(text, "has_ip", any.ptwrite.has_ip & 1);
        json_hex(text, "payload", any.ptwrite.value);
        break;
    case SYNTH_MWAIT:
        json_unsigned(text, "hints", power.hints);
        json_unsigned(text, "extensions", power.extensions);
        break;
    case SYNTH_POWER_ENTRY:
        json_bool(text, "hw", power.by_hardware);
        json_unsigned(text, "cstate", power.state);
        json_unsigned(text, "sub_cstate", power.substate);
        break;
    case SYNTH_EXECUTION_STOP:
        json_bool(text, "has_ip", any.stop.has_ip & 1);
        break;
    case SYNTH_POWER_EXIT:
        json_unsigned(text, "deepest_cstate", power.deepest_state);
        json_unsigned(text, "last_cstate", power.last_state);
        json_unsigned(text, "wake_reason", power.wake_reason);
        break;
    case SYNTH_CBR:
        json_unsigned(text, "cbr", any.cbr.ratio);
        json_unsigned(text, "max_non_turbo_ratio", any.cbr.max_non_turbo_ratio);
        json_unsigned(text, "khz", any.cbr.kilohertz);
        break;
    case SYNTH_PSB:
        json_hex(text, "offset", any.psb.offset);
        break;
    case SYNTH_EVENT:
        put_event(text, any.event, payload);
        break;
    case SYNTH_INTERRUPT_FLAG:
        json_bool(text, "iflag", any.flag.flags & INTERRUPT_FLAG_SET);
        json_bool(text, "via_branch", any.flag.flags & INTERRUPT_FLAG_VIA_BRANCH);
        break;
    }
}
