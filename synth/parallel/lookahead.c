#include "synth/parallel/lookahead.h"

enum {
    /* These bound the memory of all chunks, at 96 MiB besides what they have outgrown. */
    CHUNK_LIMIT = 24,
    CHUNK_STEPS = 48 << 10,
    CHUNK_MOMENTS = 64 << 10,
    /* Memory for all of them at once would count against the limits of a small job. */
    CHUNKS_ON_SHELF = 8,
    /* Blocks are dropped only between chunks, so one must end even if no PSB comes. */
    CHUNK_BYTES = 192 << 10,
    TEST_CHUNK_BYTES = 150,
    /* From here on, it is cheaper to read each sampled instruction again than to keep them all. */
    SPARSE_PERIOD = 4096,
};

static const struct output_room widest_room = {CHUNK_STEPS, CHUNK_MOMENTS};
static const struct output_room usual_test_room = {60, 20}, widest_test_room = {100, 200};

static bool samples_densely(const struct flow_settings *settings)
{
    return settings->sampling != SAMPLING_OFF && settings->period < SPARSE_PERIOD;
}

/* Enough for nearly every chunk, and little more, since huge pages make all of it resident. */
static struct output_room usual_room(const struct flow_settings *settings, bool has_cyc)
{
    bool shows_all = settings->wanted & BRANCH_TAKEN || samples_densely(settings);

    return (struct output_room){
        .steps = shows_all          ? CHUNK_STEPS
                 : settings->wanted ? 10 << 10
                                    : 1 << 10,
        .moments = has_cyc ? 24 << 10 : 4 << 10,
    };
}

void lookahead_init(struct lookahead *lookahead, struct worker_pool *workers,
                    const struct flow_settings *settings, bool has_cyc)
{
    const char *test_mode = getenv("PTTOOL_TEST_CHUNKS");
    unsigned jobs = workers ? worker_pool_jobs(workers) : 1;

    *lookahead = (struct lookahead){
        .workers = jobs > 1 ? workers : NULL,
        .blocks = block_cache_new(samples_densely(settings)),
        .finders = allocate(jobs, sizeof(struct block_finder *)),
        .usual_room = test_mode ? usual_test_room : usual_room(settings, has_cyc),
        .widest_room = test_mode ? widest_test_room : widest_room,
        .jobs = jobs,
        .settling = has_cyc ? MOST_SETTLING / 2 : LEAST_SETTLING,
        .every_psb = test_mode != NULL,
        .distrust = test_mode && strcmp(test_mode, "distrust") == 0,
    };
}

void lookahead_free(struct lookahead *lookahead)
{
    while (lookahead->spare) {
        struct chunk *chunk = lookahead->spare;

        lookahead->spare = chunk->next;
        run_free(&chunk->run);
        flow_state_free(&chunk->exit);
        free(chunk);
    }
    for (unsigned worker = 0; worker < lookahead->jobs; worker++)
        free(lookahead->finders[worker]);
    free(lookahead->finders);
    VECTOR_EACH (shelf, lookahead->shelves)
        free(*shelf);
    VECTOR_FREE(lookahead->shelves);
    block_cache_free(lookahead->blocks);
}

static struct block_finder *finder_of(struct lookahead *lookahead, unsigned worker)
{
    if (!lookahead->finders[worker]) {
        lookahead->finders[worker] = allocate_resident(1, sizeof(struct block_finder));
        lookahead->finders[worker]->cache = lookahead->blocks;
    }
    return lookahead->finders[worker];
}

struct block_finder *lookahead_finder(struct lookahead *lookahead)
{
    return finder_of(lookahead, 0);
}

static void decode_chunk(struct task *task, unsigned worker)
{
    struct chunk *chunk = (struct chunk *)task;

    chunk_decode(chunk, finder_of(chunk->lookahead, worker));
}

void lookahead_give_back(struct lookahead *lookahead, struct chunk *chunk)
{
    chunk->next = lookahead->spare;
    lookahead->spare = chunk;
}

static struct chunk *new_chunk(struct lookahead *lookahead)
{
    struct chunk *chunk = NEW(struct chunk);
    size_t bytes = output_room_bytes(lookahead->usual_room);
    size_t place = lookahead->chunk_count++ % CHUNKS_ON_SHELF;

    if (!place)
        VECTOR_PUSH(lookahead->shelves, allocate_huge(CHUNKS_ON_SHELF * bytes));
    chunk->task.run = decode_chunk;
    chunk->lookahead = lookahead;
    run_init(&chunk->run);
    run_lend_room(&chunk->run, VECTOR_LAST(lookahead->shelves) + place * bytes,
                  lookahead->usual_room);
    flow_state_init(&chunk->exit);
    return chunk;
}

/* Where its last output filled the room. */
static void widen_room(struct run *run, struct output_room widest)
{
    const struct flow_output *output = &run->output;
    struct output_room room = run->room;

    run_set_limits(run, output->step_count == room.steps ? widest.steps : room.steps,
                   output->moment_count == room.moments ? widest.moments : room.moments);
}

bool lookahead_prepare_spare(struct lookahead *lookahead)
{
    struct chunk **link = &lookahead->spare;

    while (*link && (*link)->loans)
        link = &(*link)->next;

    struct chunk *chunk = *link;

    if (chunk) {
        *link = chunk->next;
    } else if (lookahead->chunk_count < CHUNK_LIMIT) {
        chunk = new_chunk(lookahead);
    } else {
        return false;
    }
    lookahead_give_back(lookahead, chunk);
    return true;
}

bool lookahead_remove_first(struct lookahead *lookahead, struct chunk_line *line)
{
    struct chunk *chunk = line->first;
    bool begun = !worker_pool_withdraw(lookahead->workers, &chunk->task);

    if (begun)
        worker_pool_wait(lookahead->workers, &chunk->task);
    line->first = chunk->next;
    line->count--;
    return begun;
}

static void drop_first(struct lookahead *lookahead, struct chunk_line *line)
{
    struct chunk *chunk = line->first;

    lookahead_remove_first(lookahead, line);
    lookahead_give_back(lookahead, chunk);
}

void lookahead_drop_passed(struct lookahead *lookahead, struct chunk_line *line,
                           const struct cursor *cursor)
{
    while (line->first && (line->first->piece_index + 1 < cursor->pieces_opened ||
                           (line->first->piece_index + 1 == cursor->pieces_opened &&
                            line->first->end <= cursor->offset)))
        drop_first(lookahead, line);
}

void lookahead_set_aside(struct lookahead *lookahead, const struct chunk_line *line)
{
    for (size_t index = 0; index < RECENT_LINES; index++)
        if (lookahead->recent[index] == line)
            lookahead->recent[index] = NULL;
}

void lookahead_cancel(struct lookahead *lookahead, struct chunk_line *line)
{
    lookahead_set_aside(lookahead, line);
    while (line->first)
        drop_first(lookahead, line);
    line->piece = line->offset = line->due = 0;
}

struct chunk *lookahead_begin_chunk(struct lookahead *lookahead, const struct present *present,
                                    size_t piece_index, const struct flow_state *state)
{
    struct chunk *chunk = lookahead->spare;

    lookahead->spare = chunk->next;
    chunk->next = NULL;
    chunk->piece = *trace_piece_at(&present->trace, piece_index);
    chunk->piece_index = piece_index;
    widen_room(&chunk->run, lookahead->widest_room);
    chunk->byte_limit = lookahead->every_psb ? TEST_CHUNK_BYTES : CHUNK_BYTES;
    chunk->run.settings = *present->settings;
    chunk->run.code = *present->code;
    flow_state_copy(&chunk->exit, state);
    return chunk;
}
