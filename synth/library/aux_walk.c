#include "synth/library/aux_walk.h"

enum {
    QUEUE_LIMIT = 32768
};

static void learn_settings(struct aux_walk *walk, const struct auxtrace_info_record *info)
{
    walk->info = *info;
    walk->info.words = (struct bytes){0};
    walk->info.filter = NULL;
    walk->has_copies = info->snapshot_mode;
    VECTOR_EACH (event, recording_events(walk->recording)->events)
        walk->has_copies |= (*event)->attr.sample_type & PERF_SAMPLE_AUX;
    VECTOR_EACH (event, recording_events(walk->recording)->events) {
        if ((*event)->attr.type == info->pmu_type) {
            walk->config = (*event)->attr.config;
            break;
        }
    }
}

/* NULL when there are too many. */
static struct walk_queue *find_queue(struct aux_walk *walk, int32_t index)
{
    struct walk_queue *queue = table_get(&walk->queues_by_index, (uint32_t)index, 0);

    if (!queue && walk->queues.count < QUEUE_LIMIT) {
        queue = NEW(struct walk_queue);
        table_put(&walk->queues_by_index, (uint32_t)index, 0, queue);
        VECTOR_PUSH(walk->queues, queue);
    }
    return queue;
}

static void add_buffer(struct aux_walk *walk, const struct auxtrace_record *auxtrace)
{
    struct walk_queue *queue = walk->queue;
    struct bytes earlier = queue->aux.last;

    /* A raw trace is addressed as its own file, which lacks the padding of buffers. */
    if (walk->is_raw)
        queue->aux.size = auxtrace->offset;
    walk->in_memory = auxtrace->data;
    walk->buffer =
        aux_queue_add(&queue->aux, auxtrace->data, auxtrace->reference,
                      aux_overlap_of(walk->has_copies, walk->config & walk->info.tsc_bit));
    if (earlier.data && walk->buffer.data.size)
        recording_discard(walk->recording, earlier);
    queue->cpu = auxtrace->cpu;
    queue->tid = auxtrace->tid;
}

static void add_sample(struct aux_walk *walk, const struct sample_fields *sample)
{
    add_buffer(walk, &(struct auxtrace_record){.data = recording_keep(walk->recording, sample->aux),
                                               .cpu = sample->cpu,
                                               .tid = sample->tid});
}

static bool sort_record(struct aux_walk *walk, const struct record *record, struct failure *failure)
{
    bool is_buffer = record->type == RECORD_AUXTRACE;
    bool is_sample = record->type == PERF_RECORD_SAMPLE && record->sample.aux.size;

    walk->is_selected = true;
    if (is_buffer)
        walk->in_memory = record->auxtrace.data;
    if (record->type == RECORD_AUXTRACE_INFO && record->auxtrace_info.type == AUXTRACE_INTEL_PT)
        learn_settings(walk, &record->auxtrace_info);
    if (walk->info.type != AUXTRACE_INTEL_PT || (!is_buffer && !is_sample))
        return true;

    const struct event_id *id =
        is_sample ? event_list_find_id(recording_events(walk->recording), record->sample.id) : NULL;
    struct walk_queue *queue = find_queue(walk, is_buffer ? record->auxtrace.index
                                                : id      ? id->index
                                                          : -1);

    if (!queue)
        return fail(failure, "%s: trace of more than %d CPUs or threads",
                    recording_name(walk->recording), QUEUE_LIMIT);
    walk->queue = queue;
    if (is_buffer)
        add_buffer(walk, &record->auxtrace);
    else
        add_sample(walk, &record->sample);
    walk->is_selected = selection_keeps_context(
        walk->selection, &(struct sample_context){.cpu = queue->cpu, .tid = queue->tid});
    return true;
}

enum read_result aux_walk_next(struct aux_walk *walk, struct failure *failure)
{
    /* A queue reads its last buffer with new trace again, to find where the next overlaps it. */
    if (walk->queue && walk->buffer.data.size)
        recording_release(walk->recording, walk->in_memory);
    else if (walk->in_memory.data)
        recording_discard(walk->recording, walk->in_memory);
    walk->in_memory = (struct bytes){0};
    walk->queue = NULL;

    enum read_result result = recording_next_in_file(walk->recording, &walk->record, failure);

    return result == READ_RECORD && !sort_record(walk, walk->record, failure) ? READ_FAILED
                                                                              : result;
}

void aux_walk_free(struct aux_walk *walk)
{
    VECTOR_EACH (queue, walk->queues)
        free(*queue);
    VECTOR_FREE(walk->queues);
    table_free(&walk->queues_by_index);
}
