/*
 * Which fields the lines of each event have. perf settles that in steps, as it meets the events of
 * a header, of a pipe and of the trace, and drops the default fields that their samples lack.
 */
#pragma once

#include "decoder/input/recording.h"
#include "output/script/options.h"
#include "synth/setup/itrace.h"

#define BRANCH_LISTING_FIELDS (FIELD(BRSTACKINSN) | FIELD(BRSTACKINSNLEN) | FIELD(BRSTACKDISASM))
#define BRANCH_STACK_FIELDS (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF))
#define INSTRUCTION_FIELDS (FIELD(INSN) | FIELD(INSNLEN) | FIELD(DISASM))

struct layout {
    uint64_t fields;
    /* How the ip and the frames of a call chain are described. It can lag behind `fields`. */
    uint64_t ip_fields;
    const char *event_name;
    bool shows_tracepoint;
    bool is_branch;
    bool shows_target; /* of a branch, which has it by default although `addr` is no default */
    bool has_callchain;
    bool stamped; /* the line is a function of what the stamper's keys hold */
};

struct layouts {
    const struct script_options *options;
    const struct itrace_options *itrace;
    const struct recording *recording;
    struct field_choices choices;
    uint64_t ip_fields[CLASS_COUNT];
    uint64_t sample_types; /* of all events so far */
    bool callchains;
    int event_name_width;
    bool seen_sample; /* from then on, the width stays */
    VECTOR(struct layout) of_event;
};

/* Both fail if the user asked for a field that an event cannot give. */
bool layouts_init(struct layouts *layouts, const struct script_options *options,
                  const struct itrace_options *itrace, const struct recording *recording,
                  struct failure *failure);
/* Takes in the events that the recording has gained, and their names. */
bool layouts_update(struct layouts *layouts, struct failure *failure);
bool layouts_outdated(const struct layouts *layouts);
void layouts_free(struct layouts *layouts);

/* Whether the lines of any event have one of these fields. */
bool layouts_show(const struct layouts *layouts, uint64_t fields);
