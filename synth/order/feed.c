#include "synth/order/feed.h"

enum {
    /* Short enough to stay in the nearest cache, and to be cheap to repeat. */
    RUN_STEPS = 384,
    RUN_MOMENTS = 512,
    /* Each feed holds a run, so past this many feeds the runs get shorter. */
    FULL_RUN_FEEDS = 1024,
    /* Memory is trimmed and progress is told between runs, so even a silent one ends. */
    RUN_BYTES = 32 << 10,
    RELEASE_BYTES = 256 << 10,
};

void feed_init(struct feed *feed)
{
    memset(feed, 0, sizeof(*feed));
    flow_state_init(&feed->state);
    run_init(&feed->own);
    feed->run = &feed->own;
}

static void drop_run(struct feed *feed, struct feed_shared *shared)
{
    if (feed->chunk)
        lookahead_give_back(&shared->lookahead, feed->chunk);
    feed->chunk = NULL;
    feed->run = &feed->own;
    feed->own.output.step_count = feed->own.output.moment_count = 0;
    feed->steps_seen = feed->moments_seen = feed->used = feed->marks_passed = 0;
}

void feed_free(struct feed *feed, struct feed_shared *shared)
{
    lookahead_cancel(&shared->lookahead, &feed->ahead);
    drop_run(feed, shared);
    run_free(&feed->own);
    flow_state_free(&feed->state);
    VECTOR_FREE(feed->pieces);
}

static struct trace readable_trace(const struct feed *feed)
{
    return (struct trace){feed->pieces.items, 0, feed->pieces.count - feed->withheld};
}

static struct flow_job own_job(const struct feed *feed, struct feed_shared *shared)
{
    return (struct flow_job){.finder = lookahead_finder(&shared->lookahead),
                             .trace = readable_trace(feed)};
}

void feed_add(struct feed *feed, struct feed_shared *shared, struct bytes buffer,
              uint64_t reference)
{
    const struct trace_setup *setup = shared->setup;
    struct bytes earlier = feed->queue.last;
    struct trace_piece piece = aux_queue_add(&feed->queue, buffer, reference,
                                             aux_overlap_of(setup->timing.sampled, setup->has_tsc));

    piece.number = ++shared->pieces_added;
    if (feed->run->output.saw_end)
        feed_settle(feed, shared);
    shared->feeds_added += !feed->pieces.count;
    if (earlier.size && setup->timing.sampled) {
        recording_release(shared->recording, earlier);
        recording_release(shared->recording, buffer);
    }
    lookahead_set_aside(&shared->lookahead, &feed->ahead);
    VECTOR_PUSH(feed->pieces, piece);
    if (piece.data.size)
        feed->last_with_data = feed->pieces.count;
    shared->bytes_added += piece.data.size;
}

/* Lets go of the trace before the decoder's state, which no later run can start from. */
static void release_passed_trace(struct feed *feed, struct feed_shared *shared)
{
    const struct cursor *cursor = &feed->state.facts.cursor;

    while (feed->released_pieces + 1 < cursor->pieces_opened &&
           feed->released_pieces + 1 < feed->last_with_data) {
        size_t index = feed->released_pieces++;

        shared->bytes_passed += feed->pieces.items[index].data.size - feed->released_offset;
        feed->released_offset = 0;
        recording_release(shared->recording, feed->pieces.items[index].buffer);
        recording_discard(shared->recording, feed->pieces.items[index].buffer);
    }
    if (feed->released_pieces + 1 == cursor->pieces_opened &&
        cursor->offset >= feed->released_offset + RELEASE_BYTES) {
        struct bytes passed = {feed->pieces.items[feed->released_pieces].data.data +
                                   feed->released_offset,
                               cursor->offset - feed->released_offset};

        recording_release(shared->recording, passed);
        shared->bytes_passed += passed.size;
        feed->released_offset = cursor->offset;
    }
}

static enum missing_code judge_missing_code(const struct feed *feed, struct feed_shared *shared)
{
    const struct flow_facts *facts = &feed->state.facts;
    const struct mapping *mapping =
        code_view_mapping(&feed->code, facts->missing_ip, facts->processor.code_is_guest);

    return !shared->missing_files || missing_files_report(shared->missing_files, mapping)
               ? MISSING_REPORT
               : MISSING_SKIP;
}

static bool at_first_chunk(const struct feed *feed, enum flow_stop stop)
{
    const struct chunk *chunk = feed->ahead.first;
    const struct cursor *cursor = &feed->state.facts.cursor;

    return chunk && (stop == FLOW_PAUSED || chunk->is_sequel) &&
           cursor->pieces_opened == chunk->piece_index + 1 && cursor->offset >= chunk->join;
}

/* `chunk` is the one to join next, or NULL. */
static void plan_pause(const struct feed *feed, const struct chunk *chunk, struct flow_job *job)
{
    const struct cursor *cursor = &feed->state.facts.cursor;

    job->pause_piece = cursor->pieces_opened ? cursor->pieces_opened - 1 : 0;
    job->pause_offset = cursor->offset + RUN_BYTES;
    if (chunk && chunk->piece_index <= job->pause_piece && chunk->join < job->pause_offset) {
        job->pause_piece = chunk->piece_index;
        job->pause_offset = chunk->join;
    }
}

static void decode_own_run(struct feed *feed, struct feed_shared *shared, bool single_step)
{
    struct flow_job job = own_job(feed, shared);
    size_t share = single_step ? SIZE_MAX : 1 + shared->feeds_added / FULL_RUN_FEEDS;

    /* Single steps take no chunk, so they would never get past a pause at its join. */
    plan_pause(feed, single_step ? NULL : feed->ahead.first, &job);
    job.observer = shared->observer;
    feed->own.settings = shared->settings;
    feed->own.code = feed->code;
    run_set_limits(&feed->own, 1 + (RUN_STEPS - 1) / share, 1 + (RUN_MOMENTS - 1) / share);
    run_decode(&feed->own, job, &feed->state);
}

bool feed_refill(struct feed *feed, struct feed_shared *shared, bool single_step)
{
    struct present present = {&feed->state, &shared->settings, &feed->code, readable_trace(feed)};
    enum flow_stop stop = feed->run->stop;
    /* Code that was missing in an earlier view may have been mapped since. */
    bool missing = stop == FLOW_NEEDS_CODE && code_view_equals(&feed->code, &feed->run->code);

    drop_run(feed, shared);
    /* First, since a worker may still be reading trace that the decoder has skipped. */
    lookahead_drop_passed(&shared->lookahead, &feed->ahead, &feed->state.facts.cursor);
    release_passed_trace(feed, shared);
    if (stop == FLOW_END) {
        run_free(&feed->own);
        return false;
    }
    if (missing)
        feed->state.facts.verdict = judge_missing_code(feed, shared);
    single_step |= shared->observer != NULL;
    if (!single_step) {
        lookahead_top_up(&shared->lookahead, &feed->ahead, &present);
        if (at_first_chunk(feed, stop))
            feed->chunk = lookahead_take(&shared->lookahead, &feed->ahead, &present);
    }
    if (feed->chunk) {
        feed->run = &feed->chunk->run;
        flow_state_copy(&feed->state, &feed->chunk->exit);
        lookahead_drop_passed(&shared->lookahead, &feed->ahead, &feed->state.facts.cursor);
        lookahead_top_up(&shared->lookahead, &feed->ahead, &present);
    } else {
        decode_own_run(feed, shared, single_step);
    }
    return true;
}

struct step_span feed_use(struct feed *feed, size_t end)
{
    const struct flow_output *output = &feed->run->output;
    const uint32_t *marks = output->marks.items;
    size_t first = feed->used, mark = feed->marks_passed;

    while (mark < output->marks.count && marks[mark] < first)
        mark++;

    bool routine = mark == output->marks.count || marks[mark] > first;

    if (routine) {
        feed->used = mark < output->marks.count && marks[mark] < end ? marks[mark] : end;
    } else {
        for (; feed->used < end && mark < output->marks.count && marks[mark] == feed->used; mark++)
            feed->used++;
    }
    feed->marks_passed = mark;
    return (struct step_span){
        .steps = output->steps + first,
        .count = feed->used - first,
        .routine = routine ? &feed->run->settings : NULL,
        .loans = feed->chunk ? &feed->chunk->loans : NULL,
    };
}

struct flow_state *feed_settle(struct feed *feed, struct feed_shared *shared)
{
    struct run *run = feed->run;
    struct flow_output *output = &run->output;
    bool all_seen = feed->seen_by_moment ? feed->moments_seen == output->moment_limit
                                         : feed->steps_seen == output->step_limit;

    if (!output->step_limit || (all_seen && run->stop == FLOW_FULL))
        return &feed->state;
    run_repeat(run, &shared->scratch, own_job(feed, shared),
               feed->seen_by_moment ? run->room.steps : feed->steps_seen,
               feed->seen_by_moment ? feed->moments_seen : run->room.moments, &feed->state);
    return &feed->state;
}

void feed_set_code(struct feed *feed, struct feed_shared *shared, const struct code_view *code)
{
    if (!code_view_extends(code, &feed->code))
        feed_settle(feed, shared);
    feed->code = *code;
}

static void release_skipped(void *recording, struct bytes data)
{
    recording_release(recording, data);
}

bool feed_skip_ahead(struct feed *feed, struct feed_shared *shared, uint64_t ticks)
{
    struct trace trace = readable_trace(feed);

    return flow_skip_ahead(feed_settle(feed, shared), &trace, ticks,
                           (struct skip_observer){shared->recording, release_skipped});
}
