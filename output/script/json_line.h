/* The object that --json prints for a sample or a notice, as Documentation/json.md describes. */
#pragma once

#include "output/lines/line_stamper.h"
#include "output/sample/accessors.h"
#include "output/script/options.h"

struct json_style {
    const struct script_options *options;
    uint64_t fields; /* some add members */
    VECTOR(const char *) event_names;
    bool fetches_instructions;
    struct disassembler *disassembler;
};

/* The whole line, or nothing for a record that is not shown. */
void json_line(const struct json_style *style, struct line_job job);

/*
 * The parts of a plain sample's line, which the stamper caches apart. The head ends with a comma,
 * since the places cannot know what precedes them. It returns where the time's fraction begins, or
 * 0 if there is no time.
 */
size_t json_head(const struct sample *sample, uint64_t time, struct text *text);
void json_places(const struct json_style *style, struct line_job job);
void json_ipc(struct counts ipc, struct text *text);

bool json_shows_target(const struct sample *sample);
bool json_shows_instruction(const struct json_style *style);
