#include "output/script/json_payload.h"

#include "decoder/base/alloc.h"
#include "output/sample/payload_reader.h"
#include "output/text/json.h"

static void put_event(struct text *text, struct bytes payload)
{
    struct event_payload event;
    struct event_data_payload data;

    memcpy(&event, payload.data, sizeof(event));
    json_unsigned(text, "cfe", event.type & EVENT_TYPE_MASK);
    json_string(text, "cfe_name", cfe_type_name(event.type & EVENT_TYPE_MASK));
    json_bool(text, "has_ip", event.type & EVENT_HAS_IP);
    json_unsigned(text, "vector", event.vector);
    json_open(text, "evd", '[');
    for (size_t index = 0; read_evd(payload, index, &data); index++) {
        json_open(text, NULL, '{');
        json_unsigned(text, "type", data.type);
        json_string(text, "name", evd_type_name(data.type));
        json_hex(text, "value", data.value);
        text_char(text, '}');
    }
    text_char(text, ']');
}

static void put_member(struct text *text, const struct payload_member *member, uint64_t value)
{
    if (member->style == MEMBER_FLAG)
        json_bool(text, member->key, value);
    else if (member->width <= 53)
        json_unsigned(text, member->key, value);
    else
        (member->style == MEMBER_BITS ? json_hex : json_decimal)(text, member->key, value);
}

void json_payload(struct text *text, uint64_t config, struct bytes payload)
{
    const struct sample_type *type = sample_type_of_payload(config, payload);

    if (type == &event_samples)
        put_event(text, payload);
    for (size_t index = 0; type && index < COUNT_OF(type->members) && type->members[index].key;
         index++)
        put_member(text, &type->members[index], payload_value(payload, &type->members[index]));
}
