#include "synth/order/queue_decoder.h"

enum {
    /* Short enough to stay in the nearest cache, and to be cheap to repeat. */
    RUN_STEPS = 384,
    RUN_TIME_UPDATES = 512,
    /* Each feed holds a run, so past this many feeds the runs get shorter. */
    FULL_RUN_QUEUES = 1024,
    /* Memory is trimmed and progress is told between runs, so even a silent one ends. */
    RUN_BYTES = 32 << 10,
    RELEASE_BYTES = 256 << 10,
};

void queue_decoder_init(struct queue_decoder *decoder)
{
    memset(decoder, 0, sizeof(*decoder));
    decoder->state = flow_state_new();
    decoder->run = &decoder->own;
}

static void drop_run(struct queue_decoder *decoder, struct decoder_shared *shared)
{
    if (decoder->chunk)
        planner_give_back(&shared->planner, decoder->chunk);
    decoder->chunk = NULL;
    decoder->run = &decoder->own;
    decoder->own.output.step_count = decoder->own.output.time_update_count = 0;
    decoder->steps_seen = decoder->time_updates_seen = decoder->steps_taken =
        decoder->specials_passed = 0;
}

void queue_decoder_free(struct queue_decoder *decoder, struct decoder_shared *shared)
{
    planner_cancel(&shared->planner, &decoder->chunks);
    drop_run(decoder, shared);
    run_free(&decoder->own);
    flow_state_free(decoder->state);
    VECTOR_FREE(decoder->buffers);
}

static struct trace readable_trace(const struct queue_decoder *decoder)
{
    return (struct trace){decoder->buffers.items, 0, decoder->buffers.count - decoder->withheld};
}

static struct flow_job own_job(const struct queue_decoder *decoder, struct decoder_shared *shared)
{
    return (struct flow_job){.finder = planner_finder(&shared->planner),
                             .trace = readable_trace(decoder)};
}

void queue_decoder_add(struct queue_decoder *decoder, struct decoder_shared *shared,
                       struct bytes data, uint64_t reference)
{
    const struct trace_setup *setup = shared->setup;
    struct bytes earlier = decoder->queue.last;
    struct aux_buffer buffer = aux_queue_add(&decoder->queue, data, reference,
                                             aux_overlap_of(setup->timing.sampled, setup->has_tsc));

    buffer.number = ++shared->buffers_added;
    if (decoder->run->output.saw_end)
        queue_decoder_rewind(decoder, shared);
    shared->queue_count += !decoder->buffers.count;
    if (earlier.size && setup->timing.sampled) {
        recording_release(shared->recording, earlier);
        recording_release(shared->recording, data);
    }
    planner_set_aside(&shared->planner, &decoder->chunks);
    VECTOR_PUSH(decoder->buffers, buffer);
    if (buffer.data.size)
        decoder->last_with_data = decoder->buffers.count;
    shared->bytes_added += buffer.data.size;
}

/* Lets go of the trace before the decoder's state, which no later run can start from. */
static void release_passed_trace(struct queue_decoder *decoder, struct decoder_shared *shared)
{
    struct trace_position position = flow_position(decoder->state);

    while (decoder->released_buffers < position.buffer &&
           decoder->released_buffers + 1 < decoder->last_with_data) {
        size_t index = decoder->released_buffers++;

        shared->bytes_passed += decoder->buffers.items[index].data.size - decoder->released_offset;
        decoder->released_offset = 0;
        recording_release(shared->recording, decoder->buffers.items[index].recorded);
        recording_discard(shared->recording, decoder->buffers.items[index].recorded);
    }
    if (decoder->released_buffers == position.buffer &&
        position.offset >= decoder->released_offset + RELEASE_BYTES) {
        struct bytes passed = {decoder->buffers.items[decoder->released_buffers].data.data +
                                   decoder->released_offset,
                               position.offset - decoder->released_offset};

        recording_release(shared->recording, passed);
        shared->bytes_passed += passed.size;
        decoder->released_offset = position.offset;
    }
}

static bool reports_missing_code(const struct queue_decoder *decoder, struct decoder_shared *shared)
{
    struct code_address missing = flow_missing_code(decoder->state);
    const struct map *map = thread_code_mapping(&decoder->code, missing.ip, missing.guest);

    return !shared->missing_files || missing_files_report(shared->missing_files, map);
}

static bool at_first_chunk(const struct queue_decoder *decoder, enum flow_stop stop)
{
    const struct chunk *chunk = decoder->chunks.first;
    struct trace_position position = flow_position(decoder->state);

    return chunk && (stop == FLOW_PAUSED || chunk->is_continuation) &&
           position.buffer == chunk->buffer_index && position.offset >= chunk->join;
}

/* `chunk` is the one to join next, or NULL. */
static void plan_pause(const struct queue_decoder *decoder, const struct chunk *chunk,
                       struct flow_job *job)
{
    struct trace_position position = flow_position(decoder->state);

    job->pause.buffer = position.buffer;
    job->pause.offset = position.offset + RUN_BYTES;
    if (chunk && chunk->buffer_index <= job->pause.buffer && chunk->join < job->pause.offset) {
        job->pause.buffer = chunk->buffer_index;
        job->pause.offset = chunk->join;
    }
}

static void decode_own_run(struct queue_decoder *decoder, struct decoder_shared *shared,
                           bool single_step)
{
    struct flow_job job = own_job(decoder, shared);
    size_t share = single_step ? SIZE_MAX : 1 + shared->queue_count / FULL_RUN_QUEUES;

    /* Single steps take no chunk, so they would never get past a pause at its join. */
    plan_pause(decoder, single_step ? NULL : decoder->chunks.first, &job);
    job.observer = shared->observer;
    decoder->own.settings = shared->settings;
    decoder->own.code = decoder->code;
    run_set_limits(&decoder->own, 1 + (RUN_STEPS - 1) / share, 1 + (RUN_TIME_UPDATES - 1) / share);
    run_decode(&decoder->own, job, decoder->state);
}

bool queue_decoder_refill(struct queue_decoder *decoder, struct decoder_shared *shared,
                          bool single_step)
{
    struct present present = {decoder->state, &shared->settings, &decoder->code,
                              readable_trace(decoder)};
    enum flow_stop stop = decoder->run->stop;
    /* Code that was missing in an earlier view may have been mapped since. */
    bool missing =
        stop == FLOW_NEEDS_CODE && thread_code_equals(&decoder->code, &decoder->run->code);

    drop_run(decoder, shared);
    /* First, since a worker may still be reading trace that the decoder has skipped. */
    planner_drop_passed(&shared->planner, &decoder->chunks, flow_position(decoder->state));
    release_passed_trace(decoder, shared);
    if (stop == FLOW_END) {
        run_free(&decoder->own);
        return false;
    }
    if (missing)
        flow_give_up_on_code(decoder->state, reports_missing_code(decoder, shared));
    single_step |= shared->observer != NULL;
    if (!single_step) {
        planner_top_up(&shared->planner, &decoder->chunks, &present);
        if (at_first_chunk(decoder, stop))
            decoder->chunk = planner_take(&shared->planner, &decoder->chunks, &present);
    }
    if (decoder->chunk) {
        decoder->run = &decoder->chunk->run;
        flow_restore(decoder->state, decoder->chunk->exit);
        planner_drop_passed(&shared->planner, &decoder->chunks, flow_position(decoder->state));
        planner_top_up(&shared->planner, &decoder->chunks, &present);
    } else {
        decode_own_run(decoder, shared, single_step);
    }
    return true;
}

struct step_span queue_decoder_take(struct queue_decoder *decoder, size_t end)
{
    const struct flow_output *output = &decoder->run->output;
    const uint32_t *specials = output->special_steps.items;
    size_t first = decoder->steps_taken, special = decoder->specials_passed;

    while (special < output->special_steps.count && specials[special] < first)
        special++;

    bool routine = special == output->special_steps.count || specials[special] > first;

    if (routine) {
        decoder->steps_taken = special < output->special_steps.count && specials[special] < end
                                   ? specials[special]
                                   : end;
    } else {
        for (; decoder->steps_taken < end && special < output->special_steps.count &&
               specials[special] == decoder->steps_taken;
             special++)
            decoder->steps_taken++;
    }
    decoder->specials_passed = special;
    return (struct step_span){
        .steps = output->steps + first,
        .count = decoder->steps_taken - first,
        .routine = routine ? &decoder->run->settings : NULL,
        .references = decoder->chunk ? &decoder->chunk->references : NULL,
    };
}

struct flow_state *queue_decoder_rewind(struct queue_decoder *decoder,
                                        struct decoder_shared *shared)
{
    struct run *run = decoder->run;
    struct flow_output *output = &run->output;
    bool all_seen = decoder->seen_by_time_update
                        ? decoder->time_updates_seen == output->time_update_limit
                        : decoder->steps_seen == output->step_limit;

    if (!output->step_limit || (all_seen && run->stop == FLOW_FULL))
        return decoder->state;
    run_repeat(run, &shared->scratch, own_job(decoder, shared),
               decoder->seen_by_time_update ? run->capacity.steps : decoder->steps_seen,
               decoder->seen_by_time_update ? decoder->time_updates_seen
                                            : run->capacity.time_updates,
               decoder->state);
    return decoder->state;
}

void queue_decoder_set_code(struct queue_decoder *decoder, struct decoder_shared *shared,
                            const struct thread_code *code)
{
    if (!thread_code_extends(code, &decoder->code))
        queue_decoder_rewind(decoder, shared);
    decoder->code = *code;
}

static void release_skipped(void *recording, struct bytes data)
{
    recording_release(recording, data);
}

bool queue_decoder_skip_ahead(struct queue_decoder *decoder, struct decoder_shared *shared,
                              uint64_t ticks)
{
    struct trace trace = readable_trace(decoder);

    return flow_skip_ahead(queue_decoder_rewind(decoder, shared), &trace, ticks,
                           (struct skip_observer){shared->recording, release_skipped});
}
