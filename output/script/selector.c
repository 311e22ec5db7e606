#include "output/script/selector.h"

#include "output/dlfilter/questions.h"
#include "output/sample/accessors.h"
#include "synth/functions/name_match.h"
#include "synth/sink/selection.h"

enum {
    SCREENED_AT_ONCE = 1024
};

enum verdict_kind {
    VERDICT_PLACE = 1,
    VERDICT_ENTERED_FUNCTION,
    VERDICT_LEFT_FUNCTION,
};

/* Of a thread, for --graph-function. */
struct graph_state {
    bool inside;
    uint32_t entry_depth;
};

struct selector {
    const struct script_options *options;
    const struct recording *recording;
    const struct selection *selection;
    struct dlfilter *filter;
    bool limits_time, limits_place;
    struct function_list graph_functions;
    struct table graph_states; /* by thread */
    struct arena memory;
    struct text_cache verdicts;

    /* What holds for the last sample's context. */
    const struct sample_context *context;
    bool keeps_context;
    struct text_scope scope;
    struct graph_state *graph;
};

struct selector *selector_new(const struct script_setup *setup, struct dlfilter *filter,
                              struct failure *failure)
{
    struct selector *selector = NEW(struct selector);
    const char *functions = setup->options->graph_functions;

    selector->options = setup->options;
    selector->recording = setup->recording;
    selector->selection = setup->selection;
    selector->filter = filter;
    selector->limits_time = selection_limits_time(setup->selection);
    selector->limits_place = selection_limits_place(setup->selection);
    text_cache_init(&selector->verdicts, 8);
    if (!functions || function_list_parse(&selector->graph_functions, functions, failure))
        return selector;
    selector_free(selector);
    return NULL;
}

void selector_free(struct selector *selector)
{
    function_list_free(&selector->graph_functions);
    table_free(&selector->graph_states);
    arena_free(&selector->memory);
    text_cache_free(&selector->verdicts);
    free(selector);
}

static void enter_context(struct selector *selector, const struct sample_context *context)
{
    uintptr_t thread = (uintptr_t)context->view.thread;

    selector->context = context;
    selector->keeps_context = selection_keeps_context(selector->selection, context);
    if (selector->limits_place || selector->options->graph_functions)
        selector->scope = text_cache_scope(&selector->verdicts, &context->view, 0);
    if (!selector->options->graph_functions)
        return;
    selector->graph = table_get(&selector->graph_states, thread, 0);
    if (!selector->graph) {
        selector->graph = ARENA_NEW(&selector->memory, struct graph_state);
        table_put(&selector->graph_states, thread, 0, selector->graph);
    }
}

static void judge(void *self, const struct text_key *key, struct text *text, uint32_t marks[3])
{
    struct selector *selector = self;
    const struct view *view = &selector->context->view;
    uint8_t cpumode = (uint8_t)key->extra;
    struct location found =
        text_cache_note(&selector->verdicts, key->tag == VERDICT_ENTERED_FUNCTION
                                                 ? view_resolve_target(view, cpumode, key->address)
                                                 : view_resolve(view, cpumode, key->address));
    struct selection_place place = {.address = key->address, .map = found.map};

    (void)text;
    if (found.map) {
        place.dso_short_name = found.map->dso->short_name;
        place.dso_long_name = found.map->dso->path;
    }
    marks[0] = key->tag == VERDICT_PLACE
                   ? selection_keeps_place(selector->selection, &place)
                   : function_list_covers(&selector->graph_functions, found.map, key->address);
}

static bool verdict(struct selector *selector, enum verdict_kind kind, uint8_t cpumode,
                    uint64_t address)
{
    struct text_key key = {.address = address, .extra = cpumode, .tag = kind};

    return text_cache_get(&selector->verdicts, &selector->scope, key,
                          (struct text_renderer){judge, selector})
        ->marks[0];
}

/* As in perf, the first sample that is no deeper than the function's entry ends it. */
static bool in_graph(struct selector *selector, const struct sample *sample)
{
    struct graph_state *graph = selector->graph;

    if (graph->inside) {
        graph->inside = sample->depth > graph->entry_depth;
    } else if (sample->flags & (BRANCH_CALL | BRANCH_TRACE_BEGIN)) {
        graph->inside = addr_has_symbol(&sample->event->attr) &&
                        verdict(selector, VERDICT_ENTERED_FUNCTION, sample->cpumode, sample->addr);
        graph->entry_depth = sample->depth;
    } else if (sample->flags & (BRANCH_RETURN | BRANCH_TRACE_END)) {
        graph->inside = verdict(selector, VERDICT_LEFT_FUNCTION, sample->cpumode, sample->ip);
        graph->entry_depth = sample->depth;
    }
    return graph->inside;
}

/* What perf decides when it looks the sample's ip up. */
static bool keeps_place(struct selector *selector, const struct sample *sample)
{
    if (sample->context != selector->context)
        enter_context(selector, sample->context);
    return selector->keeps_context &&
           (!selector->limits_place ||
            verdict(selector, VERDICT_PLACE, sample->cpumode, sample->ip));
}

static enum filter_answer judge_sample(struct selector *selector, const struct sample *sample)
{
    bool kept = keeps_place(selector, sample);
    enum filter_answer answer = FILTER_KEEPS;

    if (selector->filter)
        answer = dlfilter_ask_early(selector->filter, sample, kept);
    if (answer != FILTER_KEEPS)
        return answer;
    if (!kept ||
        (selector->limits_time && !selection_keeps_time(selector->selection, sample->time)) ||
        (selector->graph && !in_graph(selector, sample)))
        return FILTER_DROPS;
    return selector->filter ? dlfilter_ask(selector->filter) : FILTER_KEEPS;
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

static bool keeps_side_band(const struct selector *selector, struct sample *sample)
{
    const struct record *record = sample->detail->record;

    sample->event = event_of_record(recording_events(selector->recording), record);
    /* The cgroup field needs these even if they are not shown. */
    if (!script_shows_record(selector->options, record->type))
        return record->type == PERF_RECORD_CGROUP;
    if (!record->event)
        return true;
    return selection_keeps_cpu(
        selector->selection,
        sample->event && !sample->event->attr.sample_id_all ? 0 : record->sample.cpu);
}

static struct sample printed_text(struct sample_batch *batch, const struct sample_context *context,
                                  struct text *printed)
{
    struct sample_detail *detail = ARENA_NEW(&batch->details, struct sample_detail);

    detail->payload =
        (struct bytes){arena_copy(&batch->details, printed->data, printed->size), printed->size};
    printed->size = 0;
    return (struct sample){
        .context = context, .detail = detail, .kind = SAMPLE_LOG, .flags = LOG_VERBATIM};
}

/* Passes over the samples that are kept where they are, if their contexts alone decide that. */
static struct sample *first_in_doubt(struct selector *selector, struct sample *next,
                                     const struct sample *end)
{
    const struct sample_context *kept = NULL;

    if (selector->limits_time || selector->limits_place || selector->filter ||
        selector->options->graph_functions)
        return next;
    for (; next < end && next->kind != SAMPLE_SIDE_BAND; next++) {
        if (next->context != kept && !selection_keeps_context(selector->selection, next->context))
            break;
        kept = next->context;
    }
    return next;
}

static bool check_answer(const struct selector *selector, enum filter_answer answer,
                         struct failure *failure)
{
    return answer != FILTER_FAILS ||
           fail(failure, "%s: the filter returned an error", selector->options->dlfilter);
}

bool selector_apply(struct selector *selector, struct sample_batch *batch, size_t first,
                    struct failure *failure)
{
    struct sample *end = batch->samples + batch->count;
    struct sample *next = first_in_doubt(selector, batch->samples + first, end), *kept = next;
    enum filter_answer answer = FILTER_KEEPS;

    text_cache_limit_scopes(&selector->verdicts);
    selector->context = NULL;
    if (selector->filter)
        dlfilter_begin_batch(selector->filter);
    for (; next < end && answer != FILTER_FAILS; next++) {
        if (is_sample(next))
            answer = judge_sample(selector, next);
        else if (next->kind == SAMPLE_SIDE_BAND)
            answer = keeps_side_band(selector, next) ? FILTER_KEEPS : FILTER_DROPS;
        else
            answer = FILTER_KEEPS;

        struct text *printed = selector->filter ? dlfilter_printed(selector->filter) : NULL;

        if (printed && kept == next) {
            size_t left = (size_t)(end - next);

            next = memmove(next + left, next, left * sizeof(*next));
            end += left;
        }
        if (printed)
            *kept++ = printed_text(batch, next->context, printed);
        if (answer == FILTER_KEEPS)
            *kept++ = *next;
    }
    batch->count = (size_t)(kept - batch->samples);
    return check_answer(selector, answer, failure);
}

bool selector_can_screen(const struct selector *selector)
{
    return selector->filter && !selector->selection && !selector->options->graph_functions;
}

bool selector_screen(struct selector *selector, struct sample_batch *batch, struct branch_run *run,
                     struct failure *failure)
{
    /* What the filter prints is held until it keeps a sample, or has seen this many. */
    if (run->end - run->next > SCREENED_AT_ONCE)
        run->end = run->next + SCREENED_AT_ONCE;

    enum filter_answer answer = dlfilter_screen(selector->filter, run, batch);
    struct text *printed = dlfilter_printed(selector->filter);

    if (printed) {
        struct sample *slot = &batch->samples[batch->count++];

        if (answer == FILTER_KEEPS)
            slot[1] = slot[0];
        slot[0] = printed_text(batch, run->mould.context, printed);
    }
    batch->count += answer == FILTER_KEEPS;
    return check_answer(selector, answer, failure);
}
