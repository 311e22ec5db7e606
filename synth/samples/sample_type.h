/*
 * All that is particular to one kind of sample: its event, how steps become it, and what its
 * payload holds. The formats print a kind that they do not know from this alone.
 */
#pragma once

#include "synth/sink/sample.h"

struct synth_input;
struct recording;
struct trace_setup;

enum member_style {
    MEMBER_NUMBER,
    MEMBER_BITS, /* in hexadecimal; a string in JSON if a number might not hold it */
    MEMBER_FLAG,
};

/* One value in a payload. */
struct payload_member {
    const char *key;   /* in JSON; NULL ends a list */
    const char *label; /* in text; NULL for the key */
    uint16_t first_bit;
    uint8_t width; /* it lies within eight bytes */
    enum member_style style;
};

#define PAYLOAD_BIT(type, member) (8 * offsetof(struct type, member))

struct sample_type {
    const char *name; /* in JSON, and that of the event if it has a payload */
    uint32_t steps;   /* enum step_kind: those that can make one; 0 for any step */
    /* Called for those steps if the options ask for the kind. */
    void (*synthesize)(const struct synth_input *input);

    /* The event's attr.config: of SYNTH_EVENT_TYPE with a payload, else of PERF_TYPE_HARDWARE. */
    uint64_t config;
    const char *alias; /* for a hardware event that only lends its config, and counts nothing */
    /* If set, whether the trace was configured to give these. */
    bool (*is_configured)(const struct trace_setup *setup);
    /* If set, the samples belong to one of the recording's own events. It may find none. */
    const struct event *(*find_event)(const struct recording *recording);

    size_t payload_size; /* the least */
    struct payload_member members[4];
};

#define SAMPLE_KIND(constant, name, option, rank) extern const struct sample_type name##_samples;
#include "synth/sink/kinds.def"
#undef SAMPLE_KIND

/* NULL for a kind that is not in kinds.def. */
const struct sample_type *sample_type_of(enum sample_kind kind);
/*
 * The type of a SYNTH_EVENT_TYPE event. NULL if there is none, or the payload is too short for it.
 */
const struct sample_type *sample_type_of_payload(uint64_t config, struct bytes payload);
/* The payload must be one that sample_type_of_payload() took. */
uint64_t payload_value(struct bytes payload, const struct payload_member *member);
