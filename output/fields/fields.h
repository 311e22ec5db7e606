/* The fields of `script`'s text, and the -F option that chooses them for each type of event. */
#pragma once

#include "decoder/base/failure.h"

#include <stdint.h>

enum field {
#define FIELD_ENTRY(constant, name, sample_type, traits) FIELD_##constant,
#include "output/fields/fields.def"
#undef FIELD_ENTRY
    FIELD_COUNT,
};

enum field_trait {
    /* With a trace, the user may ask for it anyway, since synthesized samples could have it. */
    TRAIT_FROM_TRACE = 1,
    /* Its text can differ between two samples of one event with the same addresses and flags. */
    TRAIT_UNCACHED = 2,
};

/* The bit of a field in a set, as in FIELD(COMM) | FIELD(TID). */
#define FIELD(constant) (UINT64_C(1) << FIELD_##constant)

#define BRANCH_LISTING_FIELDS (FIELD(BRSTACKINSN) | FIELD(BRSTACKINSNLEN) | FIELD(BRSTACKDISASM))
#define BRANCH_STACK_FIELDS (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF))
#define INSTRUCTION_FIELDS (FIELD(INSN) | FIELD(INSNLEN) | FIELD(DISASM))

/* The types of event that -F tells apart. The first six equal the kernel's attr.type. */
enum event_class {
    CLASS_HARDWARE,
    CLASS_SOFTWARE,
    CLASS_TRACEPOINT,
    CLASS_CACHE,
    CLASS_RAW,
    CLASS_BREAKPOINT,
    CLASS_SYNTHESIZED,
    CLASS_OTHER,
    CLASS_COUNT,
};

struct field_choice {
    uint64_t shown;
    uint64_t demanded, refused; /* named, or named with a minus, by an -F without a type */
    bool chosen;                /* some -F applied to this class */
    bool must_exist;            /* -F named it, so the recording must have such an event */
};

struct field_choices {
    struct field_choice classes[CLASS_COUNT];
    bool flags; /* unlike the other fields, this one is on or off for all classes */
};

struct field_choices field_defaults(void);
/* Applies one -F option. */
bool fields_parse(struct field_choices *choices, const char *text, struct failure *failure);
const char *field_name(enum field field);
enum event_class event_class_of(uint32_t attr_type);
const char *event_class_name(enum event_class event_class);
