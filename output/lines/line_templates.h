/*
 * Prints branches and instructions by copying text that has been rendered before. Most lines have
 * the prefix of an earlier one, except for the last digits of the time, and a suffix that has been
 * seen before. A format renders each prefix and each suffix once (line_format.h).
 */
#pragma once

#include "output/lines/line_format.h"
#include "synth/sink/sink.h"

/* Each of the `jobs` workers has templates of its own, so they need no lock. */
struct line_templates;

struct line_templates *line_templates_new(const struct line_format *format, unsigned jobs);
void line_templates_free(struct line_templates *templates);
/* Forgets all text, for when the format has changed. No worker may be formatting. */
void line_templates_clear(struct line_templates *templates);
struct text_cache *line_templates_cache(struct line_templates *templates, unsigned worker);
/* Appends the lines of a batch to `text`. */
void line_templates_format(struct line_templates *templates, unsigned worker,
                           const struct batch *batch, struct carried_state *state,
                           struct text *text);
