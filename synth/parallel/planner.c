#include "synth/parallel/planner.h"

enum {
    /* These bound the memory of all chunks, at 96 MiB besides what they have outgrown. */
    CHUNK_LIMIT = 24,
    CHUNK_STEPS = 48 << 10,
    CHUNK_TIME_UPDATES = 64 << 10,
    /* Memory for all of them at once would count against the limits of a small job. */
    CHUNKS_PER_SLAB = 8,
    /* Blocks are dropped only between chunks, so one must end even if no PSB comes. */
    CHUNK_BYTES = 192 << 10,
    TEST_CHUNK_BYTES = 150,
    /* From here on, it is cheaper to read each sampled instruction again than to keep them all. */
    SPARSE_PERIOD = 4096,
};

static const struct run_capacity widest_capacity = {CHUNK_STEPS, CHUNK_TIME_UPDATES};
static const struct run_capacity usual_test_capacity = {60, 20}, widest_test_capacity = {100, 200};

static bool samples_densely(const struct flow_settings *settings)
{
    return settings->sampling != SAMPLING_OFF && settings->period < SPARSE_PERIOD;
}

/* Enough for nearly every chunk, and little more, since huge pages make all of it resident. */
static struct run_capacity usual_capacity(const struct flow_settings *settings, bool has_cyc)
{
    bool shows_all = settings->wanted & BRANCH_TAKEN || samples_densely(settings);

    return (struct run_capacity){
        .steps = shows_all          ? CHUNK_STEPS
                 : settings->wanted ? 10 << 10
                                    : 1 << 10,
        .time_updates = has_cyc ? 24 << 10 : 4 << 10,
    };
}

void planner_init(struct chunk_planner *planner, struct worker_pool *workers,
                  const struct flow_settings *settings, bool has_cyc)
{
    const char *test_mode = getenv("PTTOOL_TEST_CHUNKS");
    unsigned jobs = workers ? worker_pool_jobs(workers) : 1;

    *planner = (struct chunk_planner){
        .workers = jobs > 1 ? workers : NULL,
        .blocks = block_cache_new(samples_densely(settings)),
        .finders = allocate(jobs, sizeof(struct block_finder *)),
        .usual_capacity = test_mode ? usual_test_capacity : usual_capacity(settings, has_cyc),
        .widest_capacity = test_mode ? widest_test_capacity : widest_capacity,
        .jobs = jobs,
        .warm_up = has_cyc ? MOST_WARM_UP / 2 : LEAST_WARM_UP,
        .every_psb = test_mode != NULL,
        .distrust = test_mode && strcmp(test_mode, "distrust") == 0,
    };
}

void planner_free(struct chunk_planner *planner)
{
    while (planner->spare) {
        struct chunk *chunk = planner->spare;

        planner->spare = chunk->next;
        run_free(&chunk->run);
        flow_state_free(chunk->exit);
        free(chunk);
    }
    for (unsigned worker = 0; worker < planner->jobs; worker++)
        free(planner->finders[worker]);
    free(planner->finders);
    VECTOR_EACH (slab, planner->slabs)
        free(*slab);
    VECTOR_FREE(planner->slabs);
    block_cache_free(planner->blocks);
}

static struct block_finder *finder_of(struct chunk_planner *planner, unsigned worker)
{
    if (!planner->finders[worker]) {
        planner->finders[worker] = allocate_resident(1, sizeof(struct block_finder));
        planner->finders[worker]->cache = planner->blocks;
    }
    return planner->finders[worker];
}

struct block_finder *planner_finder(struct chunk_planner *planner)
{
    return finder_of(planner, 0);
}

static void decode_chunk(struct task *task, unsigned worker)
{
    struct chunk *chunk = (struct chunk *)task;

    chunk_decode(chunk, finder_of(chunk->planner, worker));
}

void planner_give_back(struct chunk_planner *planner, struct chunk *chunk)
{
    chunk->next = planner->spare;
    planner->spare = chunk;
}

static struct chunk *new_chunk(struct chunk_planner *planner)
{
    struct chunk *chunk = NEW(struct chunk);
    size_t bytes = run_capacity_bytes(planner->usual_capacity);
    size_t place = planner->chunk_count++ % CHUNKS_PER_SLAB;

    if (!place)
        VECTOR_PUSH(planner->slabs, allocate_huge(CHUNKS_PER_SLAB * bytes));
    chunk->task.run = decode_chunk;
    chunk->planner = planner;
    run_lend_capacity(&chunk->run, VECTOR_LAST(planner->slabs) + place * bytes,
                      planner->usual_capacity);
    return chunk;
}

/* Where its last output filled the room. */
static void widen_capacity(struct run *run, struct run_capacity widest)
{
    const struct flow_output *output = &run->output;
    struct run_capacity capacity = run->capacity;

    run_set_limits(run, output->step_count == capacity.steps ? widest.steps : capacity.steps,
                   output->time_update_count == capacity.time_updates ? widest.time_updates
                                                                      : capacity.time_updates);
}

bool planner_prepare_spare(struct chunk_planner *planner)
{
    struct chunk **link = &planner->spare;

    while (*link && (*link)->references)
        link = &(*link)->next;

    struct chunk *chunk = *link;

    if (chunk) {
        *link = chunk->next;
    } else if (planner->chunk_count < CHUNK_LIMIT) {
        chunk = new_chunk(planner);
    } else {
        return false;
    }
    planner_give_back(planner, chunk);
    return true;
}

bool planner_remove_first(struct chunk_planner *planner, struct chunk_list *list)
{
    struct chunk *chunk = list->first;
    bool begun = !worker_pool_withdraw(planner->workers, &chunk->task);

    if (begun)
        worker_pool_wait(planner->workers, &chunk->task);
    list->first = chunk->next;
    list->count--;
    return begun;
}

static void drop_first(struct chunk_planner *planner, struct chunk_list *list)
{
    struct chunk *chunk = list->first;

    planner_remove_first(planner, list);
    planner_give_back(planner, chunk);
}

void planner_drop_passed(struct chunk_planner *planner, struct chunk_list *list,
                         struct trace_position position)
{
    while (list->first &&
           !position_is_before(
               position, (struct trace_position){list->first->buffer_index, list->first->end}))
        drop_first(planner, list);
}

void planner_set_aside(struct chunk_planner *planner, const struct chunk_list *list)
{
    for (size_t index = 0; index < RECENT_LISTS; index++)
        if (planner->recent[index] == list)
            planner->recent[index] = NULL;
}

void planner_cancel(struct chunk_planner *planner, struct chunk_list *list)
{
    planner_set_aside(planner, list);
    while (list->first)
        drop_first(planner, list);
    list->buffer = list->offset = list->due = 0;
}

struct chunk *planner_begin_chunk(struct chunk_planner *planner, const struct present *present,
                                  size_t buffer_index, const struct flow_state *state)
{
    struct chunk *chunk = planner->spare;

    planner->spare = chunk->next;
    chunk->next = NULL;
    chunk->buffer = *trace_buffer(&present->trace, buffer_index);
    chunk->buffer_index = buffer_index;
    widen_capacity(&chunk->run, planner->widest_capacity);
    chunk->byte_limit = planner->every_psb ? TEST_CHUNK_BYTES : CHUNK_BYTES;
    chunk->run.settings = *present->settings;
    chunk->run.code = *present->code;
    flow_save(&chunk->exit, state);
    return chunk;
}
