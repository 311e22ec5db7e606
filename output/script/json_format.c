/* --json as a format: which lines the stampers may cache, and the names of events as they come. */
#include "output/script/format.h"
#include "output/script/json_line.h"

#include "output/text/disassembler.h"

struct json_format {
    struct json_style style;
    const struct recording *recording;
    struct line_stampers *stampers;
};

static void render_line(void *self, struct line_job job, struct carried_state *state)
{
    (void)state;
    json_line(&((struct json_format *)self)->style, job);
}

static bool render_head(void *self, struct line_job job, uint64_t time, struct line_shape *shape)
{
    const struct json_format *format = self;
    const uint64_t stacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK;

    if ((job.sample->event->attr.sample_type & stacks) ||
        (format->style.fields & FIELD(CALLINDENT)))
        return false;
    *shape = (struct line_shape){
        .fraction_at = json_head(job.sample, time, job.text),
        .shows_period = true,
        .shows_target = json_shows_target(job.sample),
        .shows_instruction = json_shows_instruction(&format->style),
        .shows_ipc = format->style.fields & FIELD(IPC),
    };
    shape->fraction_digits = shape->fraction_at ? 9 : 0;
    return true;
}

static void render_body(void *self, struct line_job job, uint32_t marks[3])
{
    json_places(&((struct json_format *)self)->style, job);
    marks[MARK_IPC_AT] = (uint32_t)job.text->size;
    text_string(job.text, "}\n");
}

static void format_batch(void *self, unsigned worker, const struct batch *batch,
                         struct carried_state *state, struct text *text)
{
    line_stampers_format(((struct json_format *)self)->stampers, worker, batch, state, text);
}

static bool skip_batch(void *self, const struct batch *batch, struct carried_state *state)
{
    (void)self, (void)batch, (void)state;
    return true;
}

/* A pipe can add and rename events while workers format, so they get a copy of the names. */
static bool prepare(void *self, const struct batch *batch, struct batch_writer *writer,
                    struct failure *failure)
{
    struct json_format *format = self;
    const struct event_list *list = recording_events(format->recording);

    (void)batch, (void)failure;
    if (format->style.event_names.count == list->events.count)
        return true;
    batch_writer_drain(writer);
    line_stampers_clear(format->stampers);
    format->style.event_names.count = 0;
    for (size_t index = 0; index < list->events.count; index++)
        VECTOR_PUSH(format->style.event_names, list->events.items[index]->name);
    return true;
}

static void free_format(void *self)
{
    struct json_format *format = self;

    line_stampers_free(format->stampers);
    disassembler_free(format->style.disassembler);
    VECTOR_FREE(format->style.event_names);
    free(format);
}

struct output_format json_format_new(const struct script_setup *setup)
{
    struct json_format *format = NEW(struct json_format);
    struct line_format lines = {
        format, render_head, render_body, json_ipc, render_line, TIME_ABSOLUTE, '"',
    };

    format->style.options = setup->options;
    format->recording = setup->recording;
    format->style.fields = setup->options->fields.classes[CLASS_HARDWARE].shown;
    format->style.fetches_instructions = can_fetch_instructions(setup->recording);
    format->style.disassembler = disassembler_new();
    format->stampers = line_stampers_new(&lines, script_jobs(setup));
    return (struct output_format){{format, format_batch, skip_batch}, prepare, NULL, free_format};
}
