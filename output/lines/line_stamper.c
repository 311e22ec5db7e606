/* Keeps each worker's heads, and sends the samples of a batch to the loop that suits them. */
#include "decoder/base/alloc.h"
#include "decoder/perf_data/event.h"
#include "output/lines/line_head.h"
#include "output/text/wide_copy.h"

#define SECOND 1000000000

struct line_stampers {
    struct line_format format;
    unsigned count;
    struct line_stamper *of_worker[]; /* each is made by its worker, when that first formats */
};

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

void head_retime(struct line_stamper *stamper, struct head *head, const struct sample *sample,
                 uint64_t shown_time)
{
    if (head->shape.fraction_digits && shown_time / SECOND != head->shown_time / SECOND) {
        render_head(stamper, head, sample, shown_time);
        return;
    }
    head->shown_time = shown_time - shown_time % MICROSECOND;
    if (head->shape.fraction_digits) {
        uint32_t microseconds = (uint32_t)(shown_time % SECOND) / MICROSECOND;
        char *digits = head->text + head->shape.fraction_at;

        memcpy(digits, stamper->digits[microseconds / 1000], 3);
        memcpy(digits + 3, stamper->digits[microseconds % 1000], 3);
    }
}

static struct line_stamper *new_stamper(const struct line_format *format, unsigned jobs)
{
    struct line_stamper *stamper = NEW(struct line_stamper);

    stamper->format = *format;
    text_cache_init(&stamper->cache, jobs);
    stamper->stamp = choose_stamp_loop();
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

static void format_samples(struct stretch stretch)
{
    struct line_stamper *stamper = stretch.stamper;

    while (stretch.next < stretch.end) {
        const struct sample *sample = stretch.next;
        bool from_flow = sample->kind >= SAMPLE_BRANCH && sample->kind <= SAMPLE_TRANSACTION;

        stretch.head = from_flow ? find_head(stamper, sample) : NULL;
        if (stretch.head && stretch.head->loop != LOOP_NONE)
            stamper->stamp(&stretch);
        else
            stamper->format.render_line(
                stamper->format.self,
                (struct line_job){stretch.next++, &stamper->cache, stretch.text}, stretch.state);
    }
}

static void format_run(struct stretch stretch, const struct step_run *run)
{
    struct sample sample;

    fill_sample(&sample, &run->common, run->steps, 0);
    stretch.head = find_head(stretch.stamper, &sample);
    if (stretch.head->loop == LOOP_PLACES || stretch.head->loop == LOOP_INSTRUCTIONS) {
        stretch.run = run;
        stretch.stamper->stamp(&stretch);
        return;
    }
    stretch.next = &sample;
    stretch.end = &sample + 1;
    for (size_t index = 0; index < run->count; index++) {
        fill_sample(&sample, &run->common, &run->steps[index], 0);
        format_samples(stretch);
    }
}

void line_stampers_format(struct line_stampers *stampers, unsigned worker,
                          const struct batch *batch, struct carried_state *state, struct text *text)
{
    struct stretch stretch = {.stamper = ready_stamper(stampers, worker),
                              .next = batch->samples,
                              .state = state,
                              .text = text};

    VECTOR_EACH (run, batch->runs) {
        stretch.end = batch->samples + run->before;
        format_samples(stretch);
        format_run(stretch, run);
        stretch.next = stretch.end;
    }
    stretch.end = batch->samples + batch->count;
    format_samples(stretch);
}
