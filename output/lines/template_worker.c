#include "output/lines/template_worker.h"

#include "decoder/base/alloc.h"
#include "decoder/perf_data/event.h"
#include "output/lines/wide_copy.h"

#define SECOND 1000000000

static enum loop_kind choose_loop(const struct line_shape *shape, enum time_origin origin)
{
    if (shape->shows_ipc || origin != TIME_ABSOLUTE)
        return LOOP_ANY;
    if (shape->indents)
        return shape->shows_instruction || shape->last_source ? LOOP_ANY : LOOP_CALLS;
    if (shape->last_source)
        return LOOP_SOURCE;
    return shape->shows_instruction ? LOOP_INSTRUCTIONS : LOOP_ADDRESSES;
}

static void render_prefix(struct template_worker *worker, struct prefix *prefix,
                          const struct sample *sample, uint64_t shown_time)
{
    const struct line_format *format = &worker->format;
    struct text *text = &worker->scratch;
    struct line_job job = {sample, &worker->cache, text};
    struct line_shape *shape = &prefix->shape;

    text->size = 0;
    *shape = (struct line_shape){0};
    prefix->period = sample->period;
    prefix->shown_time = shown_time - shown_time % MICROSECOND;
    /* A new prefix must leave room for its time and its period to get longer. */
    if (!format->render_prefix(format->self, job, shown_time, shape) ||
        (prefix->loop == LOOP_NONE && text->size > PREFIX_BYTES - COPY_STEP))
        return;
    if (text->size)
        memcpy(prefix->text, text->data, text->size);
    prefix->size = text->size;
    prefix->nanoseconds_at = shape->fraction_digits == 9 ? shape->fraction_at + 6 : prefix->size;
    prefix->target_mask = shape->shows_target ? UINT64_MAX : 0;
    prefix->loop = choose_loop(shape, format->time_origin);
}

void prefix_set_time(struct template_worker *worker, struct prefix *prefix,
                     const struct sample *sample, uint64_t shown_time)
{
    if (prefix->shape.fraction_digits && shown_time / SECOND != prefix->shown_time / SECOND) {
        render_prefix(worker, prefix, sample, shown_time);
        return;
    }
    prefix->shown_time = shown_time - shown_time % MICROSECOND;
    if (prefix->shape.fraction_digits) {
        uint32_t microseconds = (uint32_t)(shown_time % SECOND) / MICROSECOND;
        char *digits = prefix->text + prefix->shape.fraction_at;

        memcpy(digits, worker->digits[microseconds / 1000], 3);
        memcpy(digits + 3, worker->digits[microseconds % 1000], 3);
    }
}

struct template_worker *template_worker_new(const struct line_format *format, unsigned jobs)
{
    struct template_worker *worker = NEW(struct template_worker);

    worker->format = *format;
    text_cache_init(&worker->cache, jobs);
    for (int number = 0; number < MICROSECOND; number++) {
        char *digits = worker->digits[number];

        digits[0] = (char)('0' + number / 100);
        digits[1] = (char)('0' + number / 10 % 10);
        digits[2] = (char)('0' + number % 10);
        digits[3] = format->after_time;
    }
    return worker;
}

void template_worker_free(struct template_worker *worker)
{
    text_cache_free(&worker->cache);
    text_free(&worker->scratch);
    free(worker);
}

void forget_prefixes(struct template_worker *worker)
{
    for (size_t index = 0; index < COUNT_OF(worker->prefixes); index++)
        worker->prefixes[index].event = NULL;
}

/* Many are kept, because the CPUs of a recording take turns every few lines. */
struct prefix *find_prefix(struct template_worker *worker, const struct sample *sample)
{
    uint64_t hash = hash_pair((uintptr_t)sample->context, (uintptr_t)sample->event);
    struct prefix *prefix = &worker->prefixes[hash >> (64 - PREFIX_COUNT_BITS)];

    if (prefix->context != sample->context || prefix->event != sample->event) {
        prefix->context = sample->context;
        prefix->event = sample->event;
        prefix->space =
            text_cache_space_key(&worker->cache, &sample->context->view, sample->event->index);
        prefix->loop = LOOP_NONE;
        render_prefix(worker, prefix, sample, sample->time);
    } else if (prefix->period != sample->period && prefix->shape.shows_period &&
               prefix->loop != LOOP_NONE) {
        render_prefix(worker, prefix, sample, prefix->shown_time);
    }
    prefix->period = sample->period;
    return prefix;
}
