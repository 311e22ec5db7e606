/* Resolves the selection options against a recording. */
#include "cmd/source.h"

#include "decoder/input/recording.h"
#include "synth/sink/time_ranges.h"

static bool widen_span(void *self, const struct record *record)
{
    struct time_range *span = self;
    uint64_t time = record->event ? record->sample.time : NO_TIME;

    if (time && time != NO_TIME) {
        span->start = span->start && span->start < time ? span->start : time;
        span->end = span->end > time ? span->end : time;
    }
    return true;
}

struct time_range source_time_span(const struct source *source)
{
    struct time_range span = {0};

    recording_scan(source->recording, widen_span, &span);
    return span;
}

static bool check_cpus_recorded(const struct source *source, struct failure *failure)
{
    const struct event_list *list = recording_events(source->recording);
    bool recorded = !list->events.count;

    for (size_t index = 0; index < list->events.count; index++)
        recorded |= (list->events.items[index]->attr.sample_type & PERF_SAMPLE_CPU) != 0;
    return recorded ||
           fail(failure, "%s: no CPU numbers were recorded, so -C cannot select any", source->name);
}

struct selection *source_select(struct source *source, const struct selection_options *options,
                                struct failure *failure)
{
    const struct features *features = recording_features(source->recording);
    struct time_range span = {features->first_sample_time, features->last_sample_time};

    if (options->cpus && !check_cpus_recorded(source, failure))
        return NULL;
    /* perf notes the times of ordinary samples only, and a trace seldom has any. */
    if (options->time && !span.end &&
        time_ranges_need_recording(options->time, options->relative_time))
        span = source_time_span(source);
    return selection_new(options, span, failure);
}
