/* The loops that put lines together from a head and a cached body. */
#include "output/lines/line_head.h"
#include "output/text/wide_copy.h"

enum {
    /* A line may need this much beyond its body: its head, and what wide copies overshoot. */
    LINE_SLACK = HEAD_BYTES + CACHED_TEXT_SLACK,
};

struct body_request {
    struct line_stamper *stamper;
    const struct sample *sample;
};

static void render_body(void *self, const struct text_key *key, struct text *text,
                        uint32_t marks[3])
{
    const struct body_request *request = self;
    struct line_stamper *stamper = request->stamper;
    struct line_job job = {request->sample, &stamper->cache, text};

    (void)key;
    stamper->format.render_body(stamper->format.self, job, marks);
}

/* The kind is never zero here, which keeps these keys apart from a format's own. */
ALWAYS_INLINE struct text_key body_key(const struct head *head, const struct sample *sample,
                                       bool shows_instruction)
{
    return (struct text_key){
        .address = sample->ip,
        .target = sample->addr & head->target_mask,
        .extra = shows_instruction ? (uintptr_t)sample->instruction : 0,
        .tag = sample->flags | (uint32_t)sample->kind << 16 | (uint32_t)sample->cpumode << 24,
    };
}

NEVER_INLINE const struct cached_text *find_body(const struct stretch *stretch,
                                                 const struct sample *sample)
{
    struct body_request request = {stretch->stamper, sample};

    return text_cache_search(
        &stretch->stamper->cache, &stretch->head->scope,
        body_key(stretch->head, sample, stretch->head->shape.shows_instruction),
        (struct text_renderer){render_body, &request});
}

/* NULL unless it is the first in its bucket, as it mostly is. */
ALWAYS_INLINE const struct cached_text *likely_body(const struct line_stamper *stamper,
                                                    const struct head *head,
                                                    const struct sample *sample, bool instructions)
{
    struct text_key key = body_key(head, sample, instructions);

    key.tag |= head->scope.maps_id;

    const struct cached_text *body = text_cache_likeliest(&stamper->cache, &key);

    if (UNLIKELY(body->key.address != key.address || body->key.target != key.target ||
                 body->key.tag != key.tag || (instructions && body->key.extra != key.extra)))
        return NULL;
    return body;
}

/* Where the next line goes. A line of `size` bytes and its slack fit while out + size <= limit. */
struct cursor {
    char *out, *limit;
};

NEVER_INLINE struct cursor make_room(struct text *text, size_t size)
{
    char *start = text_reserve(text, size + LINE_SLACK);

    return (struct cursor){start, text->data + text->capacity - LINE_SLACK};
}

ALWAYS_INLINE void ensure_room(const struct stretch *stretch, struct cursor *cursor, size_t size)
{
    if (UNLIKELY((uintptr_t)cursor->out + size > (uintptr_t)cursor->limit)) {
        stretch->text->size = (size_t)(cursor->out - stretch->text->data);
        *cursor = make_room(stretch->text, size);
    }
}

ALWAYS_INLINE void stamp_head(const struct line_stamper *stamper, const struct head *head,
                              struct cursor *cursor, uint64_t nanoseconds)
{
    char *line = cursor->out;

    cursor->out = copy_wide(line, head->text, head->size, 1);
    memcpy(line + head->nanoseconds_at, stamper->digits[nanoseconds], 4);
}

/* Returns how much of the body it has copied. */
ALWAYS_INLINE size_t stamp_name(struct cursor *cursor, const struct cached_text *body,
                                size_t indentation, size_t padding)
{
    size_t name_at = body->marks[MARK_NAME_AT], name_size = body->marks[MARK_NAME_SIZE];
    char *out = copy_wide(cursor->out, body->text, name_at, 2);

    out = copy_wide(fill_wide(out, indentation), body->text + name_at, name_size, 1);
    cursor->out = fill_wide(out, padding);
    return name_at + name_size;
}

NEVER_INLINE struct cursor stamp_ipc(const struct stretch *stretch, const char *out,
                                     const struct sample *sample, size_t rest)
{
    stretch->text->size = (size_t)(out - stretch->text->data);
    stretch->stamper->format.render_ipc(sample->ipc, stretch->text);
    return make_room(stretch->text, rest);
}

/* Stamps lines for as long as they share the head. */
ALWAYS_INLINE void stamp_lines(struct stretch *stretch, const enum loop_kind loop)
{
    const struct line_stamper *stamper = stretch->stamper;
    const struct head *head = stretch->head;
    const struct sample *sample = stretch->next, *end = stretch->end;
    const bool any = loop == LOOP_ANY;
    const bool instructions = any ? head->shape.shows_instruction : loop == LOOP_INSTRUCTIONS;
    const bool indents = any ? head->shape.indents : loop == LOOP_CALLS;
    const enum time_origin origin =
        any && head->shape.fraction_digits ? stamper->format.time_origin : TIME_ABSOLUTE;
    struct cursor cursor = make_room(stretch->text, 0);
    size_t width = stretch->state->name_column_width;

    do {
        uint64_t time = advance_time(stretch->state, origin, sample->time);
        uint64_t nanoseconds = time - head->shown_time;

        if (UNLIKELY(nanoseconds >= MICROSECOND || (any && time < head->shown_time))) {
            head_retime(stretch->stamper, stretch->head, sample, time);
            nanoseconds = time - head->shown_time;
        }

        const struct cached_text *body = likely_body(stamper, head, sample, instructions);

        if (UNLIKELY(!body))
            body = find_body(stretch, sample);

        size_t size = body->size, copied = 0, indentation = 0, used = 0;

        if (indents && body->marks[MARK_NAME_SIZE]) {
            indentation = call_indentation(sample);
            used = indentation + body->marks[MARK_NAME_SIZE];
            width = next_column_width(width, used);
        }
        ensure_room(stretch, &cursor, size + (indents ? width : 0));
        stamp_head(stamper, head, &cursor, nanoseconds);
        if (indents)
            copied = stamp_name(&cursor, body, indentation, width - used);
        if (any && head->shape.shows_ipc && sample->ipc.cycles) {
            size_t ipc_at = body->marks[MARK_IPC_AT];
            char *out = copy_wide(cursor.out, body->text + copied, ipc_at - copied, 1);

            cursor = stamp_ipc(stretch, out, sample, size - ipc_at);
            copied = ipc_at;
        }
        cursor.out = copy_wide(cursor.out, body->text + copied, size - copied,
                               loop == LOOP_CALLS          ? 1
                               : loop == LOOP_INSTRUCTIONS ? 2
                                                           : 3);
    } while (++sample < end && sample->context == head->context && sample->event == head->event &&
             sample->period == head->period);
    stretch->state->name_column_width = width;
    stretch->text->size = (size_t)(cursor.out - stretch->text->data);
    stretch->next = sample;
}

/* The same for a run of steps, whose samples are made only where a text has to be rendered. */
ALWAYS_INLINE void stamp_steps(struct stretch *stretch, const bool instructions)
{
    const struct line_stamper *stamper = stretch->stamper;
    const struct head *head = stretch->head;
    const struct sample_template common = stretch->run->common;
    const struct step *step = stretch->run->steps, *end = step + stretch->run->count;
    struct cursor cursor = make_room(stretch->text, 0);

    do {
        struct sample sample, rendered;

        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
        fill_sample(&sample, &common, step, 0);
        if (UNLIKELY(sample.time - head->shown_time >= MICROSECOND)) {
            fill_sample(&rendered, &stretch->run->common, step, 0);
            head_retime(stretch->stamper, stretch->head, &rendered, sample.time);
        }

        const struct cached_text *body = likely_body(stamper, head, &sample, instructions);

        if (UNLIKELY(!body)) {
            fill_sample(&rendered, &stretch->run->common, step, 0);
            body = find_body(stretch, &rendered);
        }

        size_t size = body->size;

        ensure_room(stretch, &cursor, size);
        stamp_head(stamper, head, &cursor, sample.time - head->shown_time);
        cursor.out = copy_wide(cursor.out, body->text, size, instructions ? 2 : 3);
    } while (++step < end);
    stretch->text->size = (size_t)(cursor.out - stretch->text->data);
}

ALWAYS_INLINE void stamp_stretch(struct stretch *stretch)
{
    if (stretch->run && stretch->head->loop == LOOP_PLACES)
        stamp_steps(stretch, false);
    else if (stretch->run)
        stamp_steps(stretch, true);
    else if (stretch->head->loop == LOOP_PLACES)
        stamp_lines(stretch, LOOP_PLACES);
    else if (stretch->head->loop == LOOP_INSTRUCTIONS)
        stamp_lines(stretch, LOOP_INSTRUCTIONS);
    else if (stretch->head->loop == LOOP_CALLS)
        stamp_lines(stretch, LOOP_CALLS);
    else
        stamp_lines(stretch, LOOP_ANY);
}

static void stamp_portably(struct stretch *stretch)
{
    stamp_stretch(stretch);
}

#ifdef __x86_64__
static __attribute__((target("avx2,bmi2"))) void stamp_with_avx2(struct stretch *stretch)
{
    stamp_stretch(stretch);
}
#endif

stamp_loop *choose_stamp_loop(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return stamp_with_avx2;
#endif
    return stamp_portably;
}
