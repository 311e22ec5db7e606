/*
 * Which fields the lines of each event have. perf decides that as it meets the events: first those
 * of the file's header, then those of a pipe and those synthesized from the trace. It drops each
 * default field that an event's samples do not hold.
 */
#pragma once

#include "decoder/input/recording.h"
#include "output/fields/options.h"
#include "synth/setup/itrace.h"

struct layout {
    uint64_t fields;
    /* For the ip and the call chain. perf sets these apart from `fields`, and they can differ. */
    uint64_t ip_fields;
    const char *event_name;
    bool shows_tracepoint;
    bool is_branch;
    bool shows_target; /* `addr`, which a branch shows by default too */
    bool has_callchain;
    bool uses_template; /* all its fields can be cached; see line_templates.h */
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
    bool seen_sample; /* from then on, `event_name_width` stays as it is */
    VECTOR(struct layout) of_event;
};

/* This and the next fail if the user asked for a field that an event cannot give. */
bool layouts_init(struct layouts *layouts, const struct script_options *options,
                  const struct itrace_options *itrace, const struct recording *recording,
                  struct failure *failure);
/* Adds the events that the recording has gained since the last call. */
bool layouts_update(struct layouts *layouts, struct failure *failure);
bool layouts_outdated(const struct layouts *layouts);
void layouts_free(struct layouts *layouts);

/* Whether the lines of any event have one of these fields. */
bool layouts_show(const struct layouts *layouts, uint64_t fields);
