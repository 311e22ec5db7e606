/* perf's text: joins the plain code to the stamper, and carries state from batch to batch. */
#include "output/script/format.h"

#include "output/script/line.h"
#include "output/text/disassembler.h"
#include "output/tracepoint/printer.h"

/* The size of the indented name of a sample like this one. */
struct known_name {
    const struct sample_context *context;
    const struct event *event;
    uint64_t ip, addr;
    uint32_t size;
    uint16_t flags;
};

#define KNOWN_NAMES 4096

struct perf_format {
    struct line_setting setting;
    struct line_history history;
    struct line_stampers *stampers;
    bool shows_tracepoints;
    struct known_name known_names[KNOWN_NAMES];
};

static const struct layout *layout_for(const struct perf_format *format,
                                       const struct sample *sample)
{
    static const struct layout nothing;

    return sample->event ? &format->setting.layouts.of_event.items[sample->event->index] : &nothing;
}

static struct line line_for(struct perf_format *format, struct line_job job)
{
    struct line line = {
        .setting = &format->setting,
        .history = &format->history,
        .cache = job.cache,
        .sample = job.sample,
        .layout = layout_for(format, job.sample),
        .text = job.text,
    };

    if (is_sample(job.sample))
        line.scope =
            text_cache_scope(job.cache, &job.sample->context->view, job.sample->event->index);
    return line;
}

static bool render_head(void *self, struct line_job job, uint64_t shown_time,
                        struct line_shape *shape)
{
    struct line line = line_for(self, job);
    struct line_start start = start_of_sample(job.sample);
    bool indents = line.layout->is_branch && shows(&line, FIELD(CALLINDENT));

    if (!line.layout->stamped)
        return false;
    start.shown_time = shown_time;
    *shape = (struct line_shape){
        .fraction_at = print_start(&line, &start),
        .shows_period = shows(&line, FIELD(PERIOD)),
        .shows_target = line.layout->shows_target || indents,
        .shows_instruction = shows(&line, INSTRUCTION_FIELDS),
        .shows_ipc = shows(&line, FIELD(IPC)),
        .indents = indents,
    };
    if (shows(&line, FIELD(TIME)))
        shape->fraction_digits = line.setting->options->nanoseconds ? 9 : 6;
    return true;
}

static void render_body(void *self, struct line_job job, uint32_t marks[3])
{
    struct line line = line_for(self, job);

    line.marks = marks;
    print_body(&line);
}

static void render_line(void *self, struct line_job job, struct carried_state *state)
{
    struct line line = line_for(self, job);

    line.state = state;
    if (!is_sample(job.sample)) {
        print_notice(&line);
    } else if (line.layout->fields) {
        struct line_start start = start_of_sample(job.sample);

        if (shows(&line, FIELD(TIME)))
            start.shown_time = advance_time(state, line.setting->options->time_origin, start.time);
        print_start(&line, &start);
        print_body(&line);
    }
}

static void format_batch(void *self, unsigned worker, const struct batch *batch,
                         struct carried_state *state, struct text *text)
{
    line_stampers_format(((struct perf_format *)self)->stampers, worker, batch, state, text);
}

/* Returns whether the sample's line has a time. */
static bool skip_time(const struct perf_format *format, const struct sample *sample,
                      struct carried_state *state)
{
    const struct script_options *options = format->setting.options;
    struct line_start start = {.time = sample->time};

    if (!(layout_for(format, sample)->fields & FIELD(TIME)))
        return false;
    if (!is_sample(sample) && !(script_shows_record(options, sample->detail->record->type) &&
                                start_of_side_band(sample, &start)))
        return false;
    advance_time(state, options->time_origin, start.time);
    return true;
}

static void skip_times(const struct perf_format *format, const struct batch *batch,
                       struct carried_state *state)
{
    enum time_origin origin = format->setting.options->time_origin;

    for (size_t index = 0;
         origin == TIME_SINCE_FIRST && !state->time_origin && index < batch->count; index++)
        skip_time(format, &batch->samples[index], state);
    for (size_t index = batch->count; origin == TIME_SINCE_PREVIOUS && index--;) {
        if (skip_time(format, &batch->samples[index], state))
            break;
    }
}

/*
 * How much of the column of indented names the sample's line fills; 0 leaves the column as it is.
 */
static uint32_t name_size(struct perf_format *format, struct text_cache *cache,
                          const struct sample *sample)
{
    const struct layout *layout = layout_for(format, sample);

    if (!layout->is_branch || !(layout->fields & FIELD(CALLINDENT)))
        return 0;

    struct line line = line_for(format, (struct line_job){sample, cache, NULL});

    /* This runs ahead of the formatting, which must not see names from mappings yet to come. */
    line.scope.maps_id = line.scope.version;

    return find_callee(&line)->size;
}

static size_t name_extent(struct perf_format *format, struct text_cache *cache,
                          const struct sample *sample)
{
    if (!is_sample(sample))
        return 0;

    struct known_name *known =
        &format->known_names[hash_pair(sample->ip, (uintptr_t)sample->context) % KNOWN_NAMES];

    if (known->context != sample->context || known->event != sample->event ||
        known->ip != sample->ip || known->addr != sample->addr || known->flags != sample->flags)
        *known = (struct known_name){sample->context,
                                     sample->event,
                                     sample->ip,
                                     sample->addr,
                                     name_size(format, cache, sample),
                                     sample->flags};
    return known->size ? call_indentation(sample) + known->size : 0;
}

/*
 * After any one name the column has one of two widths, whatever it had before. If both lead to the
 * same width at the end, the lines before that name do not matter, so mostly a short tail will do.
 */
static void skip_names(struct perf_format *format, const struct batch *batch,
                       struct carried_state *state)
{
    struct text_cache *cache = line_stampers_cache(format->stampers, 0);

    for (size_t tail = 32;; tail *= 12) {
        bool whole = tail >= batch->count, known = whole;
        size_t narrow = state->name_column_width, wide = narrow;

        for (size_t index = whole ? 0 : batch->count - tail; index < batch->count; index++) {
            size_t used = name_extent(format, cache, &batch->samples[index]);

            if (used && !known) {
                narrow = (used + NAME_COLUMN_STEP - 1) / NAME_COLUMN_STEP * NAME_COLUMN_STEP;
                wide = narrow + NAME_COLUMN_STEP;
                known = true;
            } else {
                narrow = next_column_width(narrow, used);
                wide = next_column_width(wide, used);
            }
        }
        if (known && narrow == wide) {
            state->name_column_width = narrow;
            return;
        }
    }
}

static bool has_tracepoint(const struct perf_format *format, const struct batch *batch)
{
    for (size_t index = 0; format->shows_tracepoints && index < batch->count; index++) {
        const struct sample *sample = &batch->samples[index];

        if (sample->kind == SAMPLE_RECORDED && layout_for(format, sample)->shows_tracepoint)
            return true;
    }
    return false;
}

static bool skip_batch(void *self, const struct batch *batch, struct carried_state *state)
{
    struct perf_format *format = self;

    if (format->setting.in_order || has_tracepoint(format, batch))
        return false;
    skip_times(format, batch, state);
    if (format->setting.layouts.choices.classes[CLASS_HARDWARE].shown & FIELD(CALLINDENT))
        skip_names(format, batch, state);
    return true;
}

static bool prepare(void *self, const struct batch *batch, struct batch_writer *writer,
                    struct failure *failure)
{
    struct perf_format *format = self;
    struct line_setting *setting = &format->setting;
    const struct recording *recording = setting->layouts.recording;
    const struct features *features = recording_features(recording);

    if (!layouts_outdated(&setting->layouts))
        return true;
    batch_writer_drain(writer);
    line_stampers_clear(format->stampers);
    memset(format->known_names, 0, sizeof(format->known_names));
    if (!layouts_update(&setting->layouts, failure))
        return false;
    setting->layouts.seen_sample |= batch->step_count > 0;
    for (size_t index = 0; index < batch->count; index++)
        setting->layouts.seen_sample |= is_sample(&batch->samples[index]);
    setting->clock = features->clock;
    setting->is_x86_64 = !features->arch || !strcmp(features->arch, "x86_64");
    setting->fetches_instructions = can_fetch_instructions(recording);
    setting->in_order =
        layouts_show(&setting->layouts, FIELD(SRCCODE) | FIELD(DATA_SRC) | FIELD(CGROUP));
    format->shows_tracepoints = layouts_show(&setting->layouts, FIELD(TRACE));
    return true;
}

static void free_format(void *self)
{
    struct perf_format *format = self;

    line_stampers_free(format->stampers);
    disassembler_free(format->setting.disassembler);
    function_list_free(&format->setting.stop_symbols);
    layouts_free(&format->setting.layouts);
    table_free(&format->history.source_lines);
    table_free(&format->history.cgroups);
    arena_free(&format->history.memory);
    tracepoint_printer_free(format->history.tracepoints);
    free(format);
}

bool perf_format_new(struct output_format *result, const struct script_setup *setup,
                     struct failure *failure)
{
    const struct script_options *options = setup->options;
    struct perf_format *format = NEW(struct perf_format);
    struct line_setting *setting = &format->setting;
    struct line_format lines = {
        format, render_head, render_body, print_ipc, render_line, options->time_origin, ':',
    };

    format->stampers = line_stampers_new(&lines, script_jobs(setup));
    format->history.tracepoints = tracepoint_printer_new(recording_events(setup->recording));
    setting->options = options;
    setting->disassembler = disassembler_new();
    *result =
        (struct output_format){{format, format_batch, skip_batch}, prepare, NULL, free_format};
    return layouts_init(&setting->layouts, options, setup->itrace, setup->recording, failure) &&
           (!options->stop_symbols ||
            function_list_parse(&setting->stop_symbols, options->stop_symbols, failure));
}
