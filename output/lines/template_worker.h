/* One worker's line templates: the prefixes that it has rendered, and its cache of suffixes. */
#pragma once

#include "output/lines/line_format.h"

enum {
    PREFIX_BYTES = 256,
    PREFIX_COUNT_BITS = 8,
    MICROSECOND = 1000,
};

/* The compiler makes a copy loop for each kind of line, without the tests that it does not need. */
enum loop_kind {
    LOOP_NONE,         /* these lines use no template */
    LOOP_ADDRESSES,    /* the default fields */
    LOOP_INSTRUCTIONS, /* with insn, insnlen or disasm */
    LOOP_CALLS,        /* with callindent */
    LOOP_SOURCE,       /* with srccode, and perhaps an instruction */
    LOOP_ANY,          /* with callindent and either, with ipc or with a relative time */
};

struct prefix {
    char text[PREFIX_BYTES];
    const struct sample_context *context;
    const struct event *event;
    uint64_t period;
    uint64_t shown_time; /* a whole microsecond */
    size_t size;
    /* Where the time's last three digits go. Without --ns, the suffix overwrites them. */
    size_t nanoseconds_at;
    uint64_t target_mask; /* all ones if the suffix depends on `addr`, else 0 */
    struct space_key space;
    struct line_shape shape;
    enum loop_kind loop;
};

struct template_worker {
    char digits[MICROSECOND][4]; /* "000" to "999", each with the character that follows a time */
    struct line_format format;
    struct text_cache cache;
    struct text scratch;
    struct prefix prefixes[1 << PREFIX_COUNT_BITS]; /* by a hash of the context and the event */
};

struct template_worker *template_worker_new(const struct line_format *format, unsigned jobs);
void template_worker_free(struct template_worker *worker);
void forget_prefixes(struct template_worker *worker);

/* Finds or renders the prefix for the sample's context, event and period. */
struct prefix *find_prefix(struct template_worker *worker, const struct sample *sample);
/* Rewrites the prefix's time down to the microsecond. The copy loops write the nanoseconds. */
void prefix_set_time(struct template_worker *worker, struct prefix *prefix,
                     const struct sample *sample, uint64_t shown_time);
