/* Inside the stamper: the heads that line_stamper.c keeps, and line_loops.c copies. */
#pragma once

#include "output/lines/line_stamper.h"

enum {
    HEAD_BYTES = 256,
    HEAD_COUNT_BITS = 8,
    MICROSECOND = 1000,
};

/* Each has a loop of its own, in which the tests that it does not need are compiled away. */
enum loop_kind {
    LOOP_NONE, /* the lines are not stamped */
    LOOP_PLACES,
    LOOP_INSTRUCTIONS,
    LOOP_CALLS,
    LOOP_ANY,
};

struct head {
    char text[HEAD_BYTES];
    const struct sample_context *context;
    const struct event *event;
    uint64_t period;
    uint64_t shown_time; /* a whole microsecond */
    size_t size;
    /* Where the last three digits of the time go; if they are not shown, under the body. */
    size_t nanoseconds_at;
    uint64_t target_mask;
    struct text_scope scope;
    struct line_shape shape;
    enum loop_kind loop;
};

/* A stretch of a batch that is being stamped. */
struct stretch {
    struct line_stamper *stamper;
    struct head *head;
    const struct sample *next, *end;
    const struct step_run *run; /* if not NULL, its steps are stamped instead */
    struct carried_state *state;
    struct text *text;
};

/* Stamps all of a run, or samples for as long as they share the head. */
typedef void stamp_loop(struct stretch *stretch);

struct line_stamper {
    char digits[MICROSECOND][4]; /* each number below 1000, and what follows a time */
    struct line_format format;
    struct text_cache cache;
    stamp_loop *stamp;
    struct text scratch;
    struct head heads[1 << HEAD_COUNT_BITS];
};

/* Brings the head to the microsecond of `shown_time`. */
void head_retime(struct line_stamper *stamper, struct head *head, const struct sample *sample,
                 uint64_t shown_time);

/* The fastest that this processor can run. */
stamp_loop *choose_stamp_loop(void);
