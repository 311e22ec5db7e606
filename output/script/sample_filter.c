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

static enum filter_result filter_sample(struct sample_filter *filter, const struct sample *sample)
{
    bool kept = selector_keeps_place(&filter->selector, sample);
    enum filter_result result = FILTER_KEEPS;

    if (filter->dlfilter)
        result = dlfilter_event_early(filter->dlfilter, sample, kept);
    if (result != FILTER_KEEPS)
        return result;
    if (!kept || !selector_keeps_time(&filter->selector, sample->time) ||
        (filter->options->graph_functions && !in_graph(filter, sample)))
        return FILTER_DROPS;
    return filter->dlfilter ? dlfilter_event(filter->dlfilter) : FILTER_KEEPS;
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

static struct sample printed_text(struct batch *batch, const struct sample_context *context,
                                  struct text *printed)
{
    struct sample_detail *detail = ARENA_NEW(&batch->details, struct sample_detail);

    detail->payload =
        (struct bytes){arena_copy(&batch->details, printed->data, printed->size), printed->size};
    printed->size = 0;
    return (struct sample){
        .context = context, .detail = detail, .kind = SAMPLE_LOG, .flags = LOG_VERBATIM};
}

static bool check_result(const struct sample_filter *filter, enum filter_result result,
                         struct failure *failure)
{
    return result != FILTER_FAILS ||
           fail(failure, "%s: the filter returned an error", filter->options->dlfilter);
}

bool sample_filter_apply(struct sample_filter *filter, struct batch *batch, struct failure *failure)
{
    struct sample *end = batch->samples + batch->count;
    struct sample *next = batch->samples, *kept = next;
    enum filter_result result = FILTER_KEEPS;

    text_cache_limit_spaces(&filter->function_cache);
    filter->context = NULL;
    if (filter->dlfilter)
        dlfilter_begin_batch(filter->dlfilter);
    for (; next < end && result != FILTER_FAILS; next++) {
        if (filter->dlfilter && next + 1 < end)
            dlfilter_prefetch(filter->dlfilter, next + 1);
        if (is_sample(next))
            result = filter_sample(filter, next);
        else if (next->kind == SAMPLE_SIDE_BAND)
            result = keeps_side_band(filter, next) ? FILTER_KEEPS : FILTER_DROPS;
        else
            result = FILTER_KEEPS;

        struct text *printed = filter->dlfilter ? dlfilter_printed(filter->dlfilter) : NULL;

        /* The text needs a slot before its sample, so the samples that are left move up. */
        if (printed && kept == next) {
            size_t left = (size_t)(end - next);

            next = memmove(next + left, next, left * sizeof(*next));
            end += left;
        }
        if (printed)
            *kept++ = printed_text(batch, next->context, printed);
        if (result == FILTER_KEEPS)
            *kept++ = *next;
    }
    batch->count = (size_t)(kept - batch->samples);
    return check_result(filter, result, failure);
}
