#include "output/script/sample_filter.h"

#include "output/dlfilter/filter_event.h"
#include "output/sample/accessors.h"
#include "synth/functions/name_match.h"
#include "synth/sink/selector.h"

enum branch_end {
    BRANCH_TARGET = 1,
    BRANCH_SOURCE,
};

/* Of a thread, for --graph-function. */
struct graph_state {
    bool inside;
    uint32_t entry_depth;
};

struct sample_filter {
    const struct script_options *options;
    const struct recording *recording;
    const struct selection *selection;
    struct dlfilter *dlfilter;
    struct selector selector;
    struct function_list graph_functions;
    struct table graph_states; /* by thread */
    struct arena memory;
    struct text_cache function_cache;
    struct batch kept; /* only its samples are used; they take the place of each batch's */

    /* What holds for the last sample's context. */
    const struct sample_context *context;
    struct space_key space;
    struct graph_state *graph;
};

struct sample_filter *sample_filter_new(const struct script_setup *setup, struct dlfilter *dlfilter,
                                        struct failure *failure)
{
    struct sample_filter *filter = NEW(struct sample_filter);
    const char *functions = setup->options->graph_functions;

    filter->options = setup->options;
    filter->recording = setup->recording;
    filter->selection = setup->selection;
    filter->dlfilter = dlfilter;
    selector_init(&filter->selector, dlfilter ? setup->selection : NULL);
    text_cache_init(&filter->function_cache, 8);
    batch_init(&filter->kept);
    if (!functions || function_list_parse(&filter->graph_functions, functions, failure))
        return filter;
    sample_filter_free(filter);
    return NULL;
}

void sample_filter_free(struct sample_filter *filter)
{
    selector_free(&filter->selector);
    function_list_free(&filter->graph_functions);
    table_free(&filter->graph_states);
    arena_free(&filter->memory);
    text_cache_free(&filter->function_cache);
    batch_free(&filter->kept);
    free(filter);
}

static void enter_context(struct sample_filter *filter, const struct sample_context *context)
{
    uintptr_t thread = (uintptr_t)context->view.thread;

    filter->context = context;
    filter->space = text_cache_space_key(&filter->function_cache, &context->view, 0);
    filter->graph = table_get(&filter->graph_states, thread, 0);
    if (!filter->graph) {
        filter->graph = ARENA_NEW(&filter->memory, struct graph_state);
        table_put(&filter->graph_states, thread, 0, filter->graph);
    }
}

static void look_up_function(void *self, const struct text_key *key, struct text *text,
                             uint32_t info[3])
{
    struct sample_filter *filter = self;
    struct location found =
        text_cache_resolve(&filter->function_cache, &filter->context->view, (uint8_t)key->extra,
                           key->address, key->tag == BRANCH_TARGET);

    (void)text;
    info[0] = function_list_covers(&filter->graph_functions, found.map, key->address);
}

static bool is_graph_function(struct sample_filter *filter, enum branch_end kind, uint8_t cpumode,
                              uint64_t address)
{
    struct text_key key = {.address = address, .extra = cpumode, .tag = kind};

    return text_cache_get(&filter->function_cache, &filter->space, key,
                          (struct text_renderer){look_up_function, filter})
        ->info[0];
}

/* As in perf, a function ends at the first sample whose depth is not above that of its entry. */
static bool in_graph(struct sample_filter *filter, const struct sample *sample)
{
    if (sample->context != filter->context)
        enter_context(filter, sample->context);

    struct graph_state *graph = filter->graph;

    if (graph->inside) {
        graph->inside = sample->depth > graph->entry_depth;
    } else if (sample->flags & (BRANCH_CALL | BRANCH_TRACE_BEGIN)) {
        graph->inside = addr_has_symbol(&sample->event->attr) &&
                        is_graph_function(filter, BRANCH_TARGET, sample->cpumode, sample->addr);
        graph->entry_depth = sample->depth;
    } else if (sample->flags & (BRANCH_RETURN | BRANCH_TRACE_END)) {
        graph->inside = is_graph_function(filter, BRANCH_SOURCE, sample->cpumode, sample->ip);
        graph->entry_depth = sample->depth;
    }
    return graph->inside;
}

/* Without `only_dlfilter`, the selection and --graph-function have a say too. */
ALWAYS_INLINE enum filter_result filter_sample(struct sample_filter *filter,
                                               struct dlfilter *dlfilter,
                                               const struct sample *sample, bool only_dlfilter)
{
    bool kept = only_dlfilter || selector_keeps_place(&filter->selector, sample);
    enum filter_result result =
        dlfilter ? dlfilter_event_early(dlfilter, sample, kept) : FILTER_KEEPS;

    if (result != FILTER_KEEPS)
        return result;
    if (!only_dlfilter && (!kept || !selector_keeps_time(&filter->selector, sample->time) ||
                           (filter->options->graph_functions && !in_graph(filter, sample))))
        return FILTER_DROPS;
    return dlfilter ? dlfilter_event(dlfilter) : FILTER_KEEPS;
}

/* The event whose fields perf shows before a side-band record; NULL for none. */
static const struct event *event_of_record(const struct event_list *list,
                                           const struct record *record)
{
    if (!record->event)
        return NULL;
    if (list->events.count == 1 || !record->sample.id)
        return list->events.items[0];

    const struct event_id *id = event_list_find_id(list, record->sample.id);

    if (id)
        return id->event;
    return list->events.items[0]->attr.sample_id_all ? NULL : list->events.items[0];
}

static bool keeps_side_band(const struct sample_filter *filter, struct sample *sample)
{
    const struct record *record = sample->detail->record;

    sample->event = event_of_record(recording_events(filter->recording), record);
    /* The cgroup field needs these even if they are not shown. */
    if (!script_shows_record(filter->options, record->type))
        return record->type == PERF_RECORD_CGROUP;
    if (!record->event)
        return true;
    return selection_keeps_cpu(
        filter->selection,
        sample->event && !sample->event->attr.sample_id_all ? 0 : record->sample.cpu);
}

NEVER_INLINE void keep_text(struct sample_filter *filter, struct batch *batch, struct text *printed)
{
    struct sample_detail *detail = ARENA_NEW(&batch->details, struct sample_detail);

    detail->payload =
        (struct bytes){arena_copy(&batch->details, printed->data, printed->size), printed->size};
    printed->size = 0;
    filter->kept.samples[filter->kept.count++] =
        (struct sample){.detail = detail, .kind = SAMPLE_LOG, .flags = LOG_VERBATIM};
}

static inline void keep_printed(struct sample_filter *filter, struct batch *batch)
{
    struct text *printed = filter->dlfilter ? dlfilter_printed(filter->dlfilter) : NULL;

    if (UNLIKELY(printed))
        keep_text(filter, batch, printed);
}

/* These two return false if the dlfilter fails. */
static bool filter_samples(struct sample_filter *filter, struct batch *batch, size_t first,
                           size_t end)
{
    struct dlfilter *dlfilter = filter->dlfilter;

    for (size_t index = first; index < end; index++) {
        struct sample *sample = &batch->samples[index];
        enum filter_result result = FILTER_KEEPS;

        if (dlfilter && index + 1 < end)
            dlfilter_prefetch(dlfilter, sample[1].ip, sample[1].addr);
        if (dlfilter && is_sample(sample))
            dlfilter_begin_sample(dlfilter, sample);
        if (is_sample(sample))
            result = filter_sample(filter, dlfilter, sample, false);
        else if (sample->kind == SAMPLE_SIDE_BAND && !keeps_side_band(filter, sample))
            result = FILTER_DROPS;
        if (result == FILTER_FAILS)
            return false;
        keep_printed(filter, batch);
        if (result == FILTER_KEEPS)
            filter->kept.samples[filter->kept.count++] = *sample;
    }
    return true;
}

/* Only a dlfilter gets runs. It drops most steps, whose samples never leave the registers. */
ALWAYS_INLINE bool filter_run(struct sample_filter *filter, struct batch *batch,
                              const struct step_run *run, bool only_dlfilter)
{
    struct dlfilter *dlfilter = filter->dlfilter;
    struct counts since_ipc = run->since_ipc;
    struct sample first;

    ASSUME(dlfilter);
    fill_sample(&first, &run->common, run->steps, 0);
    dlfilter_begin_sample(dlfilter, &first);
    for (const struct step *step = run->steps, *end = step + run->count; step < end; step++) {
        struct sample sample;

        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
        if (step + 1 < end)
            dlfilter_prefetch(dlfilter, step[1].from, step[1].to);
        fill_sample(&sample, &run->common, step, 0);
        sample.ipc = count_ipc(&since_ipc, step, run->approximate_ipc);

        enum filter_result result = filter_sample(filter, dlfilter, &sample, only_dlfilter);

        if (result == FILTER_FAILS)
            return false;
        keep_printed(filter, batch);
        if (result == FILTER_KEEPS) {
            struct sample *kept = &filter->kept.samples[filter->kept.count++];

            fill_sample(kept, &run->common, step, 0);
            kept->ipc = sample.ipc;
        }
    }
    return true;
}

static bool filter_batch(struct sample_filter *filter, struct batch *batch)
{
    bool only_dlfilter = !filter->selector.selection && !filter->options->graph_functions;
    size_t next = 0;

    VECTOR_EACH (run, batch->runs) {
        if (!filter_samples(filter, batch, next, run->before) ||
            !(only_dlfilter ? filter_run(filter, batch, run, true)
                            : filter_run(filter, batch, run, false)))
            return false;
        next = run->before;
    }
    return filter_samples(filter, batch, next, batch->count);
}

bool sample_filter_apply(struct sample_filter *filter, struct batch *batch, struct failure *failure)
{
    struct sample *unfiltered = batch->samples;

    text_cache_limit_spaces(&filter->function_cache);
    filter->context = NULL;
    filter->kept.count = 0;
    if (filter->dlfilter)
        dlfilter_begin_batch(filter->dlfilter);

    bool done = filter_batch(filter, batch);

    keep_printed(filter, batch);
    batch_clear_runs(batch);
    batch->samples = filter->kept.samples;
    batch->count = filter->kept.count;
    filter->kept.samples = unfiltered;
    return done || fail(failure, "%s: the filter returned an error", filter->options->dlfilter);
}
