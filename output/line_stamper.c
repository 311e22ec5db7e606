#include "output/line_stamper.h"

#include "decoder/base/alloc.h"
#include "decoder/input/event.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    HEAD_BYTES = 256,
    HEAD_COUNT_BITS = 8,
    COPY_STEP = 64,
    /* A line may need this much beyond its body: its head, and what wide copies overshoot. */
    LINE_SLACK = HEAD_BYTES + CACHED_TEXT_SLACK,
    MICROSECOND = 1000,
    SECOND = 1000000000,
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
struct run {
    struct line_stamper *stamper;
    struct head *head;
    const struct sample *next, *end;
    struct carried_state *state;
    struct text *text;
};

struct line_stamper {
    char digits[MICROSECOND][4]; /* each number below 1000, and what follows a time */
    struct line_format format;
    struct text_cache cache;
    void (*stamp)(struct run *run);
    struct text scratch;
    struct head heads[1 << HEAD_COUNT_BITS];
};

struct line_stampers {
    struct line_format format;
    unsigned count;
    struct line_stamper *of_worker[]; /* each is made by its worker, when that first formats */
};

typedef char wide_bytes __attribute__((vector_size(32), aligned(1), may_alias));

ALWAYS_INLINE void copy_step(char *to, const char *from)
{
    *(wide_bytes *)to = *(const wide_bytes *)from;
    *(wide_bytes *)(to + 32) = *(const wide_bytes *)(from + 32);
}

/*
 * Copies at least `steps` steps, which costs less than a mispredicted branch on the size.
 * Returns the end of what was asked for.
 */
ALWAYS_INLINE char *copy_wide(char *to, const char *from, size_t size, size_t steps)
{
    copy_step(to, from);
    if (steps > 1)
        copy_step(to + COPY_STEP, from + COPY_STEP);
    if (steps > 2)
        copy_step(to + 2 * COPY_STEP, from + 2 * COPY_STEP);
    for (size_t at = steps * COPY_STEP; UNLIKELY(at < size); at += COPY_STEP)
        copy_step(to + at, from + at);
    return to + size;
}

ALWAYS_INLINE char *fill_wide(char *to, size_t size)
{
    const wide_bytes spaces = (wide_bytes){0} + ' ';
    size_t at = 0;

    do {
        *(wide_bytes *)(to + at) = spaces;
        *(wide_bytes *)(to + at + 32) = spaces;
        at += COPY_STEP;
    } while (at < size);
    return to + size;
}

static enum loop_kind choose_loop(const struct line_shape *shape, enum time_origin origin)
{
    if (shape->shows_ipc || origin != TIME_ABSOLUTE)
        return LOOP_ANY;
    if (shape->indents)
        return shape->shows_instruction ? LOOP_ANY : LOOP_CALLS;
    return shape->shows_instruction ? LOOP_INSTRUCTIONS : LOOP_PLACES;
}

static void render_head(struct line_stamper *stamper, struct head *head,
                        const struct sample *sample, uint64_t shown_time)
{
    const struct line_format *format = &stamper->format;
    struct text *text = &stamper->scratch;
    struct line_job job = {sample, &stamper->cache, text};
    struct line_shape *shape = &head->shape;

    text->size = 0;
    *shape = (struct line_shape){0};
    head->period = sample->period;
    head->shown_time = shown_time - shown_time % MICROSECOND;
    /* Room is left for the time and the period to grow in. */
    if (!format->render_head(format->self, job, shown_time, shape) ||
        (head->loop == LOOP_NONE && text->size > HEAD_BYTES - COPY_STEP))
        return;
    if (text->size)
        memcpy(head->text, text->data, text->size);
    head->size = text->size;
    head->nanoseconds_at = shape->fraction_digits == 9 ? shape->fraction_at + 6 : head->size;
    head->target_mask = shape->shows_target ? UINT64_MAX : 0;
    head->loop = choose_loop(shape, format->time_origin);
}

static __attribute__((noinline)) void retime(struct run *run, const struct sample *sample,
                                             uint64_t shown_time)
{
    struct head *head = run->head;

    if (head->shape.fraction_digits && shown_time / SECOND != head->shown_time / SECOND) {
        render_head(run->stamper, head, sample, shown_time);
        return;
    }
    head->shown_time = shown_time - shown_time % MICROSECOND;
    if (head->shape.fraction_digits) {
        uint32_t microseconds = (uint32_t)(shown_time % SECOND) / MICROSECOND;
        char *digits = head->text + head->shape.fraction_at;

        memcpy(digits, run->stamper->digits[microseconds / 1000], 3);
        memcpy(digits + 3, run->stamper->digits[microseconds % 1000], 3);
    }
}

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

static __attribute__((noinline)) const struct cached_text *find_body(const struct run *run,
                                                                     const struct sample *sample)
{
    struct body_request request = {run->stamper, sample};

    return text_cache_search(&run->stamper->cache, &run->head->scope,
                             body_key(run->head, sample, run->head->shape.shows_instruction),
                             (struct text_renderer){render_body, &request});
}

/* Where the next line goes. A line of `size` bytes and its slack fit while out + size <= limit. */
struct cursor {
    char *out, *limit;
};

static __attribute__((noinline)) struct cursor make_room(struct text *text, size_t size)
{
    char *start = text_reserve(text, size + LINE_SLACK);

    return (struct cursor){start, text->data + text->capacity - LINE_SLACK};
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

static __attribute__((noinline)) struct cursor stamp_ipc(const struct run *run, const char *out,
                                                         const struct sample *sample, size_t rest)
{
    run->text->size = (size_t)(out - run->text->data);
    run->stamper->format.render_ipc(sample->detail, run->text);
    return make_room(run->text, rest);
}

/* Stamps lines for as long as they share the run's head. */
ALWAYS_INLINE void stamp_lines(struct run *run, const enum loop_kind loop)
{
    const struct line_stamper *stamper = run->stamper;
    const struct text_cache *cache = &stamper->cache;
    const struct head *head = run->head;
    const struct sample *sample = run->next, *end = run->end;
    const bool any = loop == LOOP_ANY;
    const bool instructions = any ? head->shape.shows_instruction : loop == LOOP_INSTRUCTIONS;
    const bool indents = any ? head->shape.indents : loop == LOOP_CALLS;
    const enum time_origin origin =
        any && head->shape.fraction_digits ? stamper->format.time_origin : TIME_ABSOLUTE;
    struct cursor cursor = make_room(run->text, 0);
    size_t width = run->state->name_column_width;

    do {
        uint64_t time = advance_time(run->state, origin, sample->time);
        uint64_t nanoseconds = time - head->shown_time;

        if (UNLIKELY(nanoseconds >= MICROSECOND || (any && time < head->shown_time))) {
            retime(run, sample, time);
            nanoseconds = time - head->shown_time;
        }

        struct text_key key = body_key(head, sample, instructions);

        key.tag |= head->scope.lineage;

        const struct cached_text *body = text_cache_likeliest(cache, &key);

        if (UNLIKELY(body->key.address != key.address || body->key.target != key.target ||
                     body->key.tag != key.tag || (instructions && body->key.extra != key.extra)))
            body = find_body(run, sample);

        size_t size = body->size, copied = 0, indentation = 0, used = 0;

        if (indents && body->marks[MARK_NAME_SIZE]) {
            indentation = call_indentation(sample);
            used = indentation + body->marks[MARK_NAME_SIZE];
            width = next_column_width(width, used);
        }
        if (UNLIKELY((uintptr_t)cursor.out + size + (indents ? width : 0) >
                     (uintptr_t)cursor.limit)) {
            run->text->size = (size_t)(cursor.out - run->text->data);
            cursor = make_room(run->text, size + width);
        }

        char *line = cursor.out;

        cursor.out = copy_wide(line, head->text, head->size, 1);
        memcpy(line + head->nanoseconds_at, stamper->digits[nanoseconds], 4);
        if (indents)
            copied = stamp_name(&cursor, body, indentation, width - used);
        if (any && head->shape.shows_ipc && sample->detail) {
            size_t ipc_at = body->marks[MARK_IPC_AT];
            char *out = copy_wide(cursor.out, body->text + copied, ipc_at - copied, 1);

            cursor = stamp_ipc(run, out, sample, size - ipc_at);
            copied = ipc_at;
        }
        cursor.out = copy_wide(cursor.out, body->text + copied, size - copied,
                               loop == LOOP_CALLS          ? 1
                               : loop == LOOP_INSTRUCTIONS ? 2
                                                           : 3);
    } while (++sample < end && sample->context == head->context && sample->event == head->event &&
             sample->period == head->period);
    run->state->name_column_width = width;
    run->text->size = (size_t)(cursor.out - run->text->data);
    run->next = sample;
}

ALWAYS_INLINE void stamp_run(struct run *run)
{
    if (run->head->loop == LOOP_PLACES)
        stamp_lines(run, LOOP_PLACES);
    else if (run->head->loop == LOOP_INSTRUCTIONS)
        stamp_lines(run, LOOP_INSTRUCTIONS);
    else if (run->head->loop == LOOP_CALLS)
        stamp_lines(run, LOOP_CALLS);
    else
        stamp_lines(run, LOOP_ANY);
}

static void stamp_portably(struct run *run)
{
    stamp_run(run);
}

#ifdef __x86_64__
static __attribute__((target("avx2,bmi2"))) void stamp_with_avx2(struct run *run)
{
    stamp_run(run);
}
#endif

static struct line_stamper *new_stamper(const struct line_format *format, unsigned jobs)
{
    struct line_stamper *stamper = NEW(struct line_stamper);

    stamper->format = *format;
    text_cache_init(&stamper->cache, jobs);
    stamper->stamp = stamp_portably;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        stamper->stamp = stamp_with_avx2;
#endif
    for (int number = 0; number < MICROSECOND; number++) {
        char *digits = stamper->digits[number];

        digits[0] = (char)('0' + number / 100);
        digits[1] = (char)('0' + number / 10 % 10);
        digits[2] = (char)('0' + number % 10);
        digits[3] = format->after_time;
    }
    return stamper;
}

static void forget_heads(struct line_stamper *stamper)
{
    for (size_t index = 0; index < COUNT_OF(stamper->heads); index++)
        stamper->heads[index].event = NULL;
}

/* Heads are kept, because the CPUs of a recording take turns every few lines. */
static struct head *find_head(struct line_stamper *stamper, const struct sample *sample)
{
    uint64_t hash = hash_pair((uintptr_t)sample->context, (uintptr_t)sample->event);
    struct head *head = &stamper->heads[hash >> (64 - HEAD_COUNT_BITS)];

    if (head->context != sample->context || head->event != sample->event) {
        head->context = sample->context;
        head->event = sample->event;
        head->scope =
            text_cache_scope(&stamper->cache, &sample->context->view, sample->event->index);
        head->loop = LOOP_NONE;
        render_head(stamper, head, sample, sample->time);
    } else if (head->period != sample->period && head->shape.shows_period &&
               head->loop != LOOP_NONE) {
        render_head(stamper, head, sample, head->shown_time);
    }
    head->period = sample->period;
    return head;
}

struct line_stampers *line_stampers_new(const struct line_format *format, unsigned jobs)
{
    struct line_stampers *stampers = allocate(1, sizeof(*stampers) + jobs * sizeof(void *));

    stampers->format = *format;
    stampers->count = jobs;
    return stampers;
}

void line_stampers_free(struct line_stampers *stampers)
{
    for (unsigned worker = 0; worker < stampers->count; worker++) {
        struct line_stamper *stamper = stampers->of_worker[worker];

        if (stamper) {
            text_cache_free(&stamper->cache);
            text_free(&stamper->scratch);
            free(stamper);
        }
    }
    free(stampers);
}

void line_stampers_clear(struct line_stampers *stampers)
{
    for (unsigned worker = 0; worker < stampers->count; worker++) {
        if (stampers->of_worker[worker]) {
            text_cache_clear(&stampers->of_worker[worker]->cache);
            forget_heads(stampers->of_worker[worker]);
        }
    }
}

/* Once for each batch. */
static struct line_stamper *ready_stamper(struct line_stampers *stampers, unsigned worker)
{
    struct line_stamper **stamper = &stampers->of_worker[worker];

    if (!*stamper)
        *stamper = new_stamper(&stampers->format, stampers->count);
    if (text_cache_limit_scopes(&(*stamper)->cache))
        forget_heads(*stamper);
    return *stamper;
}

struct text_cache *line_stampers_cache(struct line_stampers *stampers, unsigned worker)
{
    return &ready_stamper(stampers, worker)->cache;
}

void line_stampers_format(struct line_stampers *stampers, unsigned worker,
                          const struct sample_batch *batch, struct carried_state *state,
                          struct text *text)
{
    struct line_stamper *stamper = ready_stamper(stampers, worker);
    struct run run = {stamper, NULL, batch->samples, batch->samples + batch->count, state, text};

    while (run.next < run.end) {
        const struct sample *sample = run.next;
        bool from_flow = sample->kind >= SAMPLE_BRANCH && sample->kind <= SAMPLE_TRANSACTION;

        run.head = from_flow ? find_head(stamper, sample) : NULL;
        if (run.head && run.head->loop != LOOP_NONE)
            stamper->stamp(&run);
        else
            stamper->format.render_line(
                stamper->format.self, (struct line_job){run.next++, &stamper->cache, text}, state);
    }
}
