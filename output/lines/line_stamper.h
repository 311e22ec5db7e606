/*
 * The fast way to a line of text. Most lines are a head (who ran, and when) that
 * differs from the last one in three digits at most, and a body that has been seen before. A format
 * renders each of them once, and the stamper copies them from then on.
 */
#pragma once

#include "output/lines/batch_writer.h"
#include "output/lines/text_cache.h"

enum time_origin {
    TIME_ABSOLUTE,
    TIME_SINCE_FIRST,    /* --reltime */
    TIME_SINCE_PREVIOUS, /* --deltatime */
};

/* What the lines of one event depend on, beside the context, ip, flags and cpumode. */
struct line_shape {
    size_t fraction_at;       /* where the head has the digits after the time's point */
    unsigned fraction_digits; /* 6 or 9; 0 without a time */
    bool shows_period;        /* in the head */
    bool shows_target, shows_instruction, shows_ipc, indents; /* in the body */
};

/* The marks of a body. They are offsets in it, but for the name's size. */
enum body_mark {
    MARK_NAME_AT,   /* where the indentation goes, and then the name of the callee */
    MARK_NAME_SIZE, /* 0 if the line has no name, and so no indentation */
    MARK_IPC_AT,
};

/* What a format's functions work on. They run on any thread, each with a cache of its own. */
struct line_job {
    const struct sample *sample;
    struct text_cache *cache;
    struct text *text;
};

struct line_format {
    void *self;
    /* False if the lines of this sample's event cannot be stamped. */
    bool (*render_head)(void *self, struct line_job job, uint64_t shown_time,
                        struct line_shape *shape);
    void (*render_body)(void *self, struct line_job job, uint32_t marks[3]);
    void (*render_ipc)(struct counts ipc, struct text *text);
    /* Any sample that is not stamped. */
    void (*render_line)(void *self, struct line_job job, struct carried_state *state);
    enum time_origin time_origin;
    char after_time; /* the character that follows the time's last digit */
};

/* One stamper for each worker of a pool. */
struct line_stampers;

struct line_stampers *line_stampers_new(const struct line_format *format, unsigned jobs);
void line_stampers_free(struct line_stampers *stampers);
/* For when the format has changed. No worker may be formatting. */
void line_stampers_clear(struct line_stampers *stampers);
struct text_cache *line_stampers_cache(struct line_stampers *stampers, unsigned worker);
void line_stampers_format(struct line_stampers *stampers, unsigned worker,
                          const struct batch *batch, struct carried_state *state,
                          struct text *text);

/* The time that a line shows. Notes it in the state. */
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

/* A return lines up with its call, although the stack has already lost that frame. */
static inline size_t call_indentation(const struct sample *sample)
{
    return 4 * ((size_t)sample->depth +
                (sample->flags & BRANCH_RETURN && !sample->context->without_stack));
}

#define NAME_COLUMN_STEP 32

/* The column of indented names changes its width seldom, so that what follows it lines up. */
static inline size_t next_column_width(size_t width, size_t used)
{
    bool fits = used <= width && (!used || used + 52 >= width);

    return fits ? width : (used + 4 + NAME_COLUMN_STEP - 1) / NAME_COLUMN_STEP * NAME_COLUMN_STEP;
}
