/* Checks a chunk against the truth, and learns from it how to make the next ones. */
#include "synth/parallel/planner.h"

enum {
    SMALLEST_PENALTY = 1 << 10,
    LARGEST_PENALTY = 16 << 20,
    VOTE_LIMIT = 4,
};

/* A chunk can reach a limit before the next PSB, and the rest need not wait for the reader. */
static void start_continuation(struct chunk_planner *planner, struct chunk_list *list,
                               const struct present *present, const struct chunk *full)
{
    size_t offset = flow_position(full->exit).offset;

    if (offset >= full->end || !planner_prepare_spare(planner))
        return;

    struct chunk *chunk = planner_begin_chunk(planner, present, full->buffer_index, full->exit);

    chunk->is_continuation = true;
    chunk->join = offset;
    chunk->end = full->end;
    chunk->warm_up = 0;
    chunk->due = full->due;
    chunk->next = list->first;
    list->last = list->first ? list->last : chunk;
    list->first = chunk;
    list->count++;
    worker_pool_submit(planner->workers, &chunk->task);
}

static void count_vote(struct chunk_planner *planner, bool unpaused)
{
    int votes = planner->unpaused_votes + (unpaused ? 1 : -1);

    if (abs(votes) <= VOTE_LIMIT)
        planner->unpaused_votes = votes;
}

static void learn_from_failure(struct chunk_planner *planner, struct chunk_list *list,
                               const struct chunk *chunk)
{
    if (chunk->warm_up < MOST_WARM_UP) {
        if (planner->warm_up == chunk->warm_up)
            planner->warm_up *= 2;
    } else if (!planner->every_psb) {
        list->offset += list->penalty;
        list->due = 0;
        if (list->penalty < LARGEST_PENALTY)
            list->penalty = 2 * list->penalty + SMALLEST_PENALTY;
    }
}

/* Whether its failure says nothing of how soon the clock settles, or of the next guess. */
static bool is_unlucky(const struct chunk *chunk, const struct present *present)
{
    return chunk->usable ? flow_misguessed_pause(present->state, chunk->run.entry, chunk->exit)
                         : chunk_came_before_code(chunk, present->code);
}

static bool guessed_right(struct chunk *chunk, const struct present *present)
{
    return chunk->usable && thread_code_extends(present->code, &chunk->run.code) &&
           chunk->run.settings.wanted == present->settings->wanted &&
           flow_join(present->state, chunk->run.entry, chunk->exit, &chunk->run.output,
                     present->settings);
}

struct chunk *planner_take(struct chunk_planner *planner, struct chunk_list *list,
                           const struct present *present)
{
    struct chunk *chunk = list->first;

    count_vote(planner, flow_window_is_continuous(present->state));

    bool begun = planner_remove_first(planner, list);

    /* Tests want every chunk decoded, however busy the workers are. */
    if (!begun && planner->every_psb) {
        chunk->task.run(&chunk->task, 0);
        begun = true;
    }

    bool unlucky = begun && is_unlucky(chunk, present);

    if (begun && guessed_right(chunk, present) && !planner->distrust) {
        if (!chunk->is_continuation)
            list->penalty = 0;
        if (chunk->run.stop == FLOW_FULL || chunk->run.stop == FLOW_PAUSED)
            start_continuation(planner, list, present, chunk);
        return chunk;
    }
    if (begun && !unlucky)
        learn_from_failure(planner, list, chunk);
    planner_give_back(planner, chunk);
    return NULL;
}
