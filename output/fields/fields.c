#include "output/fields/fields.h"

#include "decoder/base/alloc.h"
#include "decoder/base/suggest.h"
#include "synth/samples/payload.h"

#include <string.h>

#define WHO_AND_WHEN (FIELD(COMM) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(EVENT))
#define WHERE (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO))
#define USUAL (WHO_AND_WHEN | WHERE | FIELD(PERIOD))
#define MEMORY_ACCESS                                                                              \
    (FIELD(ADDR) | FIELD(DATA_SRC) | FIELD(WEIGHT) | FIELD(PHYS_ADDR) | FIELD(DATA_PAGE_SIZE) |    \
     FIELD(CODE_PAGE_SIZE) | FIELD(INS_LAT) | FIELD(RETIRE_LAT))
#define RAW_DATA (FIELD(TRACE) | FIELD(BPF_OUTPUT))

static const struct {
    const char *name;
    const char *prefix; /* in -F; NULL if it cannot be named */
    uint64_t defaults, meaningless;
} classes[CLASS_COUNT] = {
    [CLASS_HARDWARE] = {"hardware", "hw", USUAL, RAW_DATA},
    [CLASS_SOFTWARE] = {"software", "sw", USUAL | FIELD(BPF_OUTPUT), FIELD(TRACE)},
    [CLASS_TRACEPOINT] = {"tracepoint", "trace", WHO_AND_WHEN | FIELD(TRACE), 0},
    [CLASS_CACHE] = {"cache", NULL, USUAL, RAW_DATA},
    [CLASS_RAW] = {"raw", "raw", USUAL | MEMORY_ACCESS, RAW_DATA},
    [CLASS_BREAKPOINT] = {"breakpoint", "break", USUAL, RAW_DATA},
    [CLASS_SYNTHESIZED] = {"synthesized", "synth", WHO_AND_WHEN | WHERE | FIELD(SYNTH), RAW_DATA},
    [CLASS_OTHER] = {"other", NULL, USUAL, RAW_DATA},
};

static const char *const field_names[FIELD_COUNT] = {
#define FIELD_ENTRY(constant, name, sample_type, traits) name,
#include "output/fields/fields.def"
#undef FIELD_ENTRY
};

const char *field_name(enum field field)
{
    return field_names[field];
}

enum event_class event_class_of(uint32_t attr_type)
{
    if (attr_type == SYNTH_EVENT_TYPE)
        return CLASS_SYNTHESIZED;
    return attr_type <= CLASS_BREAKPOINT ? (enum event_class)attr_type : CLASS_OTHER;
}

const char *event_class_name(enum event_class event_class)
{
    return classes[event_class].name;
}

struct field_choices field_defaults(void)
{
    struct field_choices choices = {0};

    for (size_t index = 0; index < CLASS_COUNT; index++)
        choices.classes[index].shown = classes[index].defaults;
    return choices;
}

static bool word_is(const char *word, size_t length, const char *name)
{
    return name && strlen(name) == length && !memcmp(word, name, length);
}

/* One -F option, being applied. */
struct request {
    struct field_choices *choices;
    size_t first_class, end_class;
    bool typed;
};

static bool read_type(struct request *request, const char *word, size_t length,
                      struct failure *failure)
{
    for (size_t index = 0; index < CLASS_COUNT; index++) {
        if (word_is(word, length, classes[index].prefix)) {
            *request = (struct request){request->choices, index, index + 1, true};
            return true;
        }
    }
    return fail(failure, "unknown event type '%.*s' (use hw, sw, trace, raw, break or synth)",
                (int)length, word);
}

static bool change_field(const struct request *request, enum field field, bool show,
                         struct failure *failure)
{
    uint64_t bit = UINT64_C(1) << field;

    if (field == FIELD_FLAGS) {
        request->choices->flags = show;
        return true;
    }
    for (size_t index = request->first_class; index < request->end_class; index++) {
        struct field_choice *choice = &request->choices->classes[index];

        if (classes[index].meaningless & bit) {
            if (request->typed)
                return fail(failure, "%s events have no field '%s'", classes[index].name,
                            field_names[field]);
            continue;
        }
        choice->shown = show ? choice->shown | bit : choice->shown & ~bit;
        choice->chosen = true;
        choice->must_exist = false;
        if (!request->typed) {
            choice->demanded = show ? choice->demanded | bit : choice->demanded & ~bit;
            choice->refused = show ? choice->refused & ~bit : choice->refused | bit;
        }
    }
    return true;
}

static bool apply_name(const struct request *request, const char *word, size_t length, bool show,
                       struct failure *failure)
{
    struct suggestion suggestion = suggestion_for(word, length);

    for (size_t field = 0; field < FIELD_COUNT; field++) {
        if (word_is(word, length, field_names[field]))
            return change_field(request, (enum field)field, show, failure);
        suggestion_consider(&suggestion, field_names[field]);
    }
    return fail(failure, "unknown field '%.*s'%s", (int)length, word,
                suggestion_remark(&suggestion, ""));
}

bool fields_parse(struct field_choices *choices, const char *text, struct failure *failure)
{
    struct request request = {choices, 0, CLASS_COUNT, false};
    const char *colon = strchr(text, ':');
    const char *list = colon ? colon + 1 : text;
    bool seen_signed = false, seen_bare = false;

    if (!*text)
        return fail(failure, "the list of fields is empty");
    if (colon && !read_type(&request, text, (size_t)(colon - text), failure))
        return false;
    /* As in perf, even the hyphen of "bpf-output" keeps the fields that were chosen before. */
    for (size_t index = request.first_class; index < request.end_class && !strpbrk(list, "+-");
         index++) {
        choices->classes[index].shown = 0;
        choices->classes[index].chosen = true;
        choices->classes[index].must_exist = request.typed;
    }
    for (list += strspn(list, ","); *list; list += strspn(list, ",")) {
        size_t length = strcspn(list, ",");
        bool has_sign = *list == '+' || *list == '-';

        seen_signed |= has_sign;
        seen_bare |= !has_sign;
        if (seen_signed && seen_bare)
            return fail(failure, "give every field of '%s' a + or -, or none of them", text);
        if (!apply_name(&request, list + has_sign, length - has_sign, *list != '-', failure))
            return false;
        list += length;
    }
    return true;
}
