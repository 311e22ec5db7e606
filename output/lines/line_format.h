/*
 * What a format gives to the line templates: functions that render the parts of a line. The prefix
 * says who ran and when, and the suffix is the rest. For example:
 *
 *   prefix   "app  100 [001]  0.000001500:  1 "
 *   suffix   "branches:u:  401001 main+0x1 (/bin/app) =>  401020 leaf+0x0 (/bin/app)\n"
 */
#pragma once

#include "output/lines/carried_state.h"
#include "output/lines/text_cache.h"

/* What the lines of one event show, apart from the thread, ip, flags and cpumode. */
struct line_shape {
    size_t fraction_at;       /* where the digits after the time's point begin, in the prefix */
    unsigned fraction_digits; /* 6 or 9; 0 without a time */
    bool shows_period;        /* in the prefix */
    bool shows_target, shows_instruction, shows_ipc, indents; /* in the suffix */
    /* With srccode: the id of the source line that the thread showed last. Else NULL. */
    uint32_t *last_source;
};

/* With srccode, cached text ends with a line of source and then with this. */
struct source_trailer {
    uint32_t id, size; /* of that line; both are 0 if there is none */
};

/* How much of such text is shown. A thread does not show one line of source twice in a row. */
ALWAYS_INLINE size_t size_with_source(const struct cached_text *cached, uint32_t *last_source)
{
    struct source_trailer source;
    size_t size = cached->size - sizeof(source);

    memcpy(&source, cached->text + size, sizeof(source));
    size -= source.id == *last_source ? source.size : 0;
    *last_source = source.id ? source.id : *last_source;
    return size;
}

/* Indexes into the `info` of a cached suffix. They say where the parts that vary are inserted. */
enum suffix_info {
    INFO_CALLEE_AT,   /* the offset of callindent's name, which the indentation precedes */
    INFO_CALLEE_SIZE, /* 0 if the line has no such name, and so no indentation */
    INFO_IPC_AT,
};

/* What a format's functions work on. They run on any thread, each with a cache of its own. */
struct line_job {
    const struct sample *sample;
    struct text_cache *cache;
    struct text *text;
};

struct line_format {
    void *self;
    /* Returns false if the lines of this sample's event cannot use a template. */
    bool (*render_prefix)(void *self, struct line_job job, uint64_t shown_time,
                          struct line_shape *shape);
    void (*render_suffix)(void *self, struct line_job job, uint32_t info[3]);
    void (*render_ipc)(struct counts ipc, struct text *text);
    /* Renders the whole line of a sample that uses no template. */
    void (*render_line)(void *self, struct line_job job, struct carried_state *state);
    enum time_origin time_origin;
    char after_time; /* the character that follows the time's last digit */
};
