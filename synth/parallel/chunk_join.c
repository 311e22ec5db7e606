/* Checks a chunk against the truth, and learns from it how to make the next ones. */
#include "synth/parallel/lookahead.h"

enum {
    LARGEST_PENALTY = 16 << 20,
    LEAST_WANTED_STEPS = 2560,
    VOTE_LIMIT = 4,
    SLACK_LIMIT = 8,
    SLACK_STEP_LIMIT = 64 << 10,
};

/* A chunk can reach a limit before the next PSB, and the rest need not wait for the reader. */
static void start_sequel(struct lookahead *lookahead, struct chunk_line *line,
                         const struct present *present, const struct chunk *full)
{
    size_t offset = full->exit.facts.cursor.offset;

    if (offset >= full->end || !lookahead_prepare_spare(lookahead))
        return;

    struct chunk *chunk = lookahead_begin_chunk(lookahead, present, full->piece_index, &full->exit);

    chunk->is_sequel = true;
    chunk->join = offset;
    chunk->end = full->end;
    chunk->settling = 0;
    chunk->due = full->due;
    chunk->next = line->first;
    line->last = line->first ? line->last : chunk;
    line->first = chunk;
    line->count++;
    worker_pool_submit(lookahead->workers, &chunk->task);
}

/* Aims at output that stays in the caches. Settling is done twice, so a long one asks for more. */
static void adapt_size(struct chunk_line *line, const struct chunk *chunk)
{
    const struct flow_output *output = &chunk->run.output;
    size_t bytes = chunk->exit.facts.cursor.offset - chunk->join + 1;
    size_t load = output->step_count + output->moment_count / 4 + 1;
    size_t size = bytes * (LEAST_WANTED_STEPS + 4 * line->settling) / load;

    line->size = size < PSB_LENGTH            ? PSB_LENGTH
                 : size < LARGEST_CHUNK_BYTES ? size
                                              : LARGEST_CHUNK_BYTES;
    line->penalty = 0;
}

/*
 * If the workers have waited for the reader and now it waits for them, their speeds vary, as on a
 * shared machine. More chunks between them even that out, but each costs memory to touch.
 */
static void adapt_slack(struct lookahead *lookahead, const struct chunk *late)
{
    if (lookahead->starved && lookahead->slack < SLACK_LIMIT &&
        (lookahead->slack + 1) * late->run.output.step_count <= SLACK_STEP_LIMIT)
        lookahead->slack++;
    lookahead->starved = false;
}

static void count_vote(struct lookahead *lookahead, bool unpaused)
{
    int votes = lookahead->unpaused_votes + (unpaused ? 1 : -1);

    if (abs(votes) <= VOTE_LIMIT)
        lookahead->unpaused_votes = votes;
}

static void learn_from_failure(struct lookahead *lookahead, struct chunk_line *line,
                               const struct chunk *chunk)
{
    lookahead->failures++;
    if (chunk->settling < MOST_SETTLING) {
        if (lookahead->settling == chunk->settling)
            lookahead->settling *= 2;
    } else if (!lookahead->every_psb) {
        line->offset += line->penalty;
        line->due = 0;
        if (line->penalty < LARGEST_PENALTY)
            line->penalty = 2 * line->penalty + line->size / 8;
    }
}

/* Whether its failure says nothing of how soon the clock settles, or of the next guess. */
static bool is_unlucky(const struct chunk *chunk, const struct present *present)
{
    return chunk->usable ? flow_misguessed_pause(present->state, &chunk->run.entry, &chunk->exit)
                         : chunk_came_before_code(chunk, present->code);
}

static bool guessed_right(struct chunk *chunk, const struct present *present)
{
    return chunk->usable && code_view_extends(present->code, &chunk->run.code) &&
           chunk->run.settings.wanted == present->settings->wanted &&
           flow_join(present->state, &chunk->run.entry, &chunk->exit, &chunk->run.output,
                     present->settings);
}

struct chunk *lookahead_take(struct lookahead *lookahead, struct chunk_line *line,
                             const struct present *present)
{
    struct chunk *chunk = line->first;

    count_vote(lookahead, present->state->facts.window.continuous);

    bool late = !atomic_load(&chunk->task.done);
    bool begun = lookahead_remove_first(lookahead, line);

    /* Tests want every chunk decoded, however busy the workers are. */
    if (!begun && lookahead->every_psb) {
        chunk->task.run(&chunk->task, 0);
        begun = true;
    }

    bool unlucky = begun && is_unlucky(chunk, present);

    if (begun && guessed_right(chunk, present) && !lookahead->distrust) {
        if (late)
            adapt_slack(lookahead, chunk);
        if (!lookahead->every_psb && !chunk->is_sequel)
            adapt_size(line, chunk);
        if (chunk->run.stop == FLOW_FULL || chunk->run.stop == FLOW_PAUSED)
            start_sequel(lookahead, line, present, chunk);
        return chunk;
    }
    if (begun && !unlucky)
        learn_from_failure(lookahead, line, chunk);
    lookahead_give_back(lookahead, chunk);
    return NULL;
}
