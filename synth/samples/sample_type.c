#include "synth/samples/sample_type.h"

#include "decoder/base/alloc.h"

static const struct sample_type *const types[] = {
#define SAMPLE_KIND(constant, name, option, rank) [SAMPLE_##constant] = &name##_samples,
#include "synth/sink/kinds.def"
#undef SAMPLE_KIND
};

const struct sample_type *sample_type_of(enum sample_kind kind)
{
    return kind < COUNT_OF(types) ? types[kind] : NULL;
}

const struct sample_type *sample_type_of_payload(uint64_t config, struct bytes payload)
{
    for (size_t kind = 0; kind < COUNT_OF(types); kind++) {
        const struct sample_type *type = types[kind];

        if (type && type->payload_size && type->config == config)
            return payload.size < type->payload_size ? NULL : type;
    }
    return NULL;
}

uint64_t payload_value(struct bytes payload, const struct payload_member *member)
{
    unsigned shift = member->first_bit % 8;
    uint64_t bits = load_le(payload.data + member->first_bit / 8, (shift + member->width + 7) / 8);

    return bits >> shift & UINT64_MAX >> (64 - member->width);
}
