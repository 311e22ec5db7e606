/* Checks a chunk against the truth, and learns from it how to make the next ones. */
#include "synth/parallel/lookahead.h"

enum {
    SMALLEST_PENALTY = 1 << 10,
    LARGEST_PENALTY = 16 << 20,
    VOTE_LIMIT = 4,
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

static void count_vote(struct lookahead *lookahead, bool unpaused)
{
    int votes = lookahead->unpaused_votes + (unpaused ? 1 : -1);

    if (abs(votes) <= VOTE_LIMIT)
        lookahead->unpaused_votes = votes;
}

static void learn_from_failure(struct lookahead *lookahead, struct chunk_line *line,
                               const struct chunk *chunk)
{
    if (chunk->settling < MOST_SETTLING) {
        if (lookahead->settling == chunk->settling)
            lookahead->settling *= 2;
    } else if (!lookahead->every_psb) {
        line->offset += line->penalty;
        line->due = 0;
        if (line->penalty < LARGEST_PENALTY)
            line->penalty = 2 * line->penalty + SMALLEST_PENALTY;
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

    bool begun = lookahead_remove_first(lookahead, line);

    /* Tests want every chunk decoded, however busy the workers are. */
    if (!begun && lookahead->every_psb) {
        chunk->task.run(&chunk->task, 0);
        begun = true;
    }

    bool unlucky = begun && is_unlucky(chunk, present);

    if (begun && guessed_right(chunk, present) && !lookahead->distrust) {
        if (!chunk->is_sequel)
            line->penalty = 0;
        if (chunk->run.stop == FLOW_FULL || chunk->run.stop == FLOW_PAUSED)
            start_sequel(lookahead, line, present, chunk);
        return chunk;
    }
    if (begun && !unlucky)
        learn_from_failure(lookahead, line, chunk);
    lookahead_give_back(lookahead, chunk);
    return NULL;
}
