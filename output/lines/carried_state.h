/*
 * What a line's text depends on in the lines before it: the origin of a relative time, and the
 * width of the callindent column. A batch can be formatted on any thread once this is known.
 */
#pragma once

#include "synth/sink/sample.h"

/* The width of the callindent column is a multiple of this. */
#define CALLINDENT_STEP 32

enum time_origin {
    TIME_ABSOLUTE,
    TIME_SINCE_FIRST,    /* --reltime */
    TIME_SINCE_PREVIOUS, /* --deltatime */
};

struct carried_state {
    uint64_t time_origin;
    size_t callindent_width;
};

/* Returns the time that a line shows, and moves the origin for the next line. */
static inline uint64_t advance_time(struct carried_state *state, enum time_origin origin,
                                    uint64_t time)
{
    if (origin == TIME_ABSOLUTE)
        return time;

    uint64_t shown = state->time_origin ? time - state->time_origin : 0;

    if (origin == TIME_SINCE_PREVIOUS || !state->time_origin)
        state->time_origin = time;
    return shown;
}

/* A return lines up with its call, although its depth is already one less. */
static inline size_t call_indentation(const struct sample *sample)
{
    return 4 * ((size_t)sample->depth +
                (sample->flags & BRANCH_RETURN && !sample->context->without_stack));
}

/*
 * The width for a line that needs `used` columns. As in perf, it changes only when the line does
 * not fit or leaves much unused, so that the fields after it mostly line up.
 */
static inline size_t next_callindent_width(size_t width, size_t used)
{
    bool fits = used <= width && (!used || used + 52 >= width);

    return fits ? width : (used + 4 + CALLINDENT_STEP - 1) / CALLINDENT_STEP * CALLINDENT_STEP;
}
