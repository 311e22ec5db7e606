#include "cmd/trace_walk.h"

#include "decoder/input/recording.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    PRINT_SIZE = 1 << 16,
    WALK_QUEUE_LIMIT = 32768,
};

const struct option_spec walk_specs[] = {
    {'C', "cpu", "LIST", "only the trace of these CPUs, such as 0,2-3",
     ADDS_TO_LIST(struct walk_options, cpus)},
    {0, "tid", "LIST", "only the trace recorded for these threads",
     ADDS_TO_LIST(struct walk_options, tids)},
    {0, "offset", "N", "start at the first PSB from byte N of each trace",
     SETS_U64(struct walk_options, offset)},
    {0},
};

static void print_all(struct trace_walk *walk)
{
    if (walk->text.size && !walk->output_failed)
        walk->output_failed = fwrite(walk->text.data, walk->text.size, 1, stdout) != 1;
    walk->text.size = 0;
}

bool trace_walk_print(struct trace_walk *walk)
{
    if (walk->text.size >= PRINT_SIZE) {
        print_all(walk);
        source_show_progress(walk->source, walk->unread);
    }
    return !walk->output_failed;
}

static void learn_settings(struct trace_walk *walk, const struct auxtrace_info_record *info)
{
    walk->info = *info;
    walk->info.words = (struct bytes){0};
    walk->info.filter = NULL;
    VECTOR_EACH (event, recording_events(walk->source->recording)->events) {
        if ((*event)->attr.type == info->pmu_type) {
            walk->config = (*event)->attr.config;
            break;
        }
    }
}

/* NULL when there are too many. */
static struct walk_queue *find_queue(struct trace_walk *walk, int32_t index)
{
    struct walk_queue *queue = table_get(&walk->queues_by_index, (uint32_t)index, 0);

    if (!queue && walk->queues.count < WALK_QUEUE_LIMIT) {
        queue = NEW(struct walk_queue);
        table_put(&walk->queues_by_index, (uint32_t)index, 0, queue);
        VECTOR_PUSH(walk->queues, queue);
    }
    return queue;
}

static bool is_wanted(const struct trace_walk *walk, const struct walk_queue *queue)
{
    return selection_keeps_context(walk->selection,
                                   &(struct sample_context){.cpu = queue->cpu, .tid = queue->tid});
}

static struct aux_buffer piece_of_buffer(const struct trace_walk *walk, struct walk_queue *queue,
                                         const struct auxtrace_record *buffer)
{
    struct bytes earlier = queue->aux.last;

    /* A raw trace is addressed as its own file, which lacks the padding of buffers. */
    if (walk->source->raw)
        queue->aux.size = buffer->offset;

    struct aux_buffer piece =
        aux_queue_add(&queue->aux, buffer->data, buffer->reference,
                      aux_overlap_of(walk->info.snapshot_mode, walk->config & walk->info.tsc_bit));

    /* Only one buffer stays in memory, even if it had nothing new. */
    if (earlier.data)
        recording_discard(walk->source->recording, earlier);
    queue->aux.last = buffer->data;
    queue->cpu = buffer->cpu;
    queue->tid = buffer->tid;
    return piece;
}

/* Each AUX sample is shown whole. */
static struct aux_buffer piece_of_sample(struct walk_queue *queue,
                                         const struct sample_fields *sample)
{
    struct aux_buffer piece = {
        .data = sample->aux, .recorded = sample->aux, .position = queue->aux.size};

    queue->aux.size += sample->aux.size;
    queue->cpu = sample->cpu;
    queue->tid = sample->tid;
    return piece;
}

static bool walk_record(struct trace_walk *walk, const struct record *record, walk_visitor *visit,
                        void *self, struct failure *failure)
{
    bool is_buffer = record->type == RECORD_AUXTRACE;
    bool is_sample = record->type == PERF_RECORD_SAMPLE && record->sample.aux.size;

    if (record->type == RECORD_AUXTRACE_INFO && record->auxtrace_info.type == AUXTRACE_INTEL_PT)
        learn_settings(walk, &record->auxtrace_info);
    if (walk->info.type != AUXTRACE_INTEL_PT || (!is_buffer && !is_sample)) {
        visit(self, record, NULL, NULL);
        if (is_buffer)
            recording_discard(walk->source->recording, record->auxtrace.data);
        return true;
    }

    const struct event_id *id =
        is_sample ? event_list_find_id(recording_events(walk->source->recording), record->sample.id)
                  : NULL;
    struct walk_queue *queue = find_queue(walk, is_buffer ? record->auxtrace.index
                                                : id      ? id->index
                                                          : -1);

    if (!queue)
        return fail(failure, "%s: trace of more than %d CPUs or threads", walk->source->name,
                    WALK_QUEUE_LIMIT);

    struct aux_buffer piece = is_buffer ? piece_of_buffer(walk, queue, &record->auxtrace)
                                        : piece_of_sample(queue, &record->sample);

    if (is_wanted(walk, queue)) {
        walk->any_wanted = true;
        visit(self, record, queue, &piece);
        walk->unread = 0;
    }
    if (is_buffer)
        recording_release(walk->source->recording, piece.recorded);
    return true;
}

static void mention_missed_offset(const struct trace_walk *walk)
{
    uint64_t longest = 0;

    VECTOR_EACH (queue, walk->queues)
        if ((*queue)->aux.size > longest)
            longest = (*queue)->aux.size;
    if (walk->options->offset && walk->options->offset >= longest)
        warn_user("%s: --offset is past the end: its longest trace has %" PRIu64 " bytes",
                  walk->source->name, longest);
}

static void mention_missed_queues(const struct trace_walk *walk)
{
    const char *cpus = walk->options->cpus, *tids = walk->options->tids;

    if (walk->queues.count && !walk->any_wanted)
        warn_user("%s: no trace was recorded for%s%s%s%s", walk->source->name, cpus ? " -C " : "",
                  cpus ? cpus : "", tids ? " --tid " : "", tids ? tids : "");
}

static bool walk_records(struct trace_walk *walk, walk_visitor *visit, void *self,
                         struct failure *failure)
{
    const struct record *record;

    while (trace_walk_print(walk)) {
        switch (recording_next_in_file(walk->source->recording, &record, failure)) {
        case READ_RECORD:
            if (!walk_record(walk, record, visit, self, failure))
                return false;
            source_show_progress(walk->source, 0);
            break;
        case READ_WOULD_BLOCK:
            print_all(walk);
            walk->output_failed |= fflush(stdout) != 0;
            break;
        case READ_END:
            return true;
        case READ_FAILED:
            return false;
        }
    }
    return true;
}

bool trace_walk_run(struct trace_walk *walk, walk_visitor *visit, void *self,
                    struct failure *failure)
{
    struct selection_options chosen = {.cpus = walk->options->cpus, .tids = walk->options->tids};

    walk->selection = source_select(walk->source, &chosen, failure);
    if (!walk->selection)
        return false;
    if (isatty(STDOUT_FILENO))
        source_hide_progress(walk->source);

    bool walked = walk_records(walk, visit, self, failure);

    source_hide_progress(walk->source);
    if (walked && !walk->output_failed) {
        mention_missed_queues(walk);
        mention_missed_offset(walk);
    }
    return walked;
}

void trace_walk_end(struct trace_walk *walk)
{
    print_all(walk);
    text_free(&walk->text);
    selection_free(walk->selection);
    VECTOR_EACH (queue, walk->queues)
        free(*queue);
    VECTOR_FREE(walk->queues);
    table_free(&walk->queues_by_index);
}
