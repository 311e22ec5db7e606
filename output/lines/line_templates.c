#include "output/lines/line_templates.h"

#include "decoder/base/alloc.h"
#include "output/lines/copy_loops.h"

struct line_templates {
    struct line_format format;
    unsigned count;
    struct template_worker *of_worker[]; /* each is made when its worker first needs it */
};

struct line_templates *line_templates_new(const struct line_format *format, unsigned jobs)
{
    struct line_templates *templates = allocate(1, sizeof(*templates) + jobs * sizeof(void *));

    templates->format = *format;
    templates->count = jobs;
    return templates;
}

void line_templates_free(struct line_templates *templates)
{
    for (unsigned worker = 0; worker < templates->count; worker++) {
        if (templates->of_worker[worker])
            template_worker_free(templates->of_worker[worker]);
    }
    free(templates);
}

void line_templates_clear(struct line_templates *templates)
{
    for (unsigned worker = 0; worker < templates->count; worker++) {
        if (templates->of_worker[worker]) {
            text_cache_clear(&templates->of_worker[worker]->cache);
            forget_prefixes(templates->of_worker[worker]);
        }
    }
}

/* Called at the start of each batch. */
static struct template_worker *ready_worker(struct line_templates *templates, unsigned index)
{
    struct template_worker **worker = &templates->of_worker[index];

    if (!*worker)
        *worker = template_worker_new(&templates->format, templates->count);
    if (text_cache_limit_spaces(&(*worker)->cache))
        forget_prefixes(*worker);
    return *worker;
}

struct text_cache *line_templates_cache(struct line_templates *templates, unsigned worker)
{
    return &ready_worker(templates, worker)->cache;
}

static void format_samples(struct batch_part part)
{
    struct template_worker *worker = part.worker;

    while (part.next < part.end) {
        const struct sample *sample = part.next;
        bool from_flow = sample->kind >= SAMPLE_BRANCH && sample->kind <= SAMPLE_TRANSACTION;

        part.prefix = from_flow ? find_prefix(worker, sample) : NULL;
        if (part.prefix && part.prefix->loop != LOOP_NONE)
            copy_lines(&part);
        else
            worker->format.render_line(worker->format.self,
                                       (struct line_job){part.next++, &worker->cache, part.text},
                                       part.state);
    }
}

static void format_run(struct batch_part part, const struct step_run *run)
{
    struct sample sample;

    fill_sample(&sample, &run->common, run->steps, 0);
    part.prefix = find_prefix(part.worker, &sample);
    if (part.prefix->loop == LOOP_ADDRESSES || part.prefix->loop == LOOP_INSTRUCTIONS ||
        part.prefix->loop == LOOP_SOURCE) {
        part.run = run;
        copy_lines(&part);
        return;
    }
    part.next = &sample;
    part.end = &sample + 1;
    for (size_t index = 0; index < run->count; index++) {
        fill_sample(&sample, &run->common, &run->steps[index], 0);
        format_samples(part);
    }
}

void line_templates_format(struct line_templates *templates, unsigned worker,
                           const struct batch *batch, struct carried_state *state,
                           struct text *text)
{
    struct batch_part part = {.worker = ready_worker(templates, worker),
                              .next = batch->samples,
                              .state = state,
                              .text = text};

    VECTOR_EACH (run, batch->runs) {
        part.end = batch->samples + run->before;
        format_samples(part);
        format_run(part, run);
        part.next = part.end;
    }
    part.end = batch->samples + batch->count;
    format_samples(part);
}
