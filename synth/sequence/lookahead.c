#include "synth/sequence/lookahead.h"

#define UNTIMED UINT64_MAX

enum {
    /* With CYC, the clock depends on its past up to the next MTC packet. */
    LEAST_SETTLING = 128,
    MOST_SETTLING = 2048,
    FIRST_CHUNK_BYTES = 24 << 10,
    LARGEST_CHUNK_BYTES = 64 << 10,
    LARGEST_PENALTY = 16 << 20,
    /* A chunk that reads the end of its buffer cannot know what follows. */
    END_MARGIN = 64,
    /* A run pauses between packets, a little after the offset that it was given. */
    JOIN_MARGIN = 64,
    /* With CHUNK_MOMENTS, these two bound the memory of all chunks, at 96 MiB. */
    CHUNK_STEPS = 48 << 10,
    CHUNK_LIMIT = 24,
    TEST_CHUNK_STEPS = 100,
    VOTE_LIMIT = 4,
    /* From here on, it is cheaper to read each sampled instruction again than to keep them all. */
    SPARSE_PERIOD = 4096,
};

void lookahead_init(struct lookahead *lookahead, struct worker_pool *workers,
                    const struct trace_setup *setup)
{
    const struct flow_settings *settings = &setup->flow;
    const char *test_mode = getenv("PTTOOL_TEST_CHUNKS");
    unsigned jobs = workers ? worker_pool_jobs(workers) : 1;

    *lookahead = (struct lookahead){
        .workers = jobs > 1 ? workers : NULL,
        .blocks =
            block_cache_new(settings->sampling != SAMPLING_OFF && settings->period < SPARSE_PERIOD),
        .decoders = allocate(jobs, sizeof(struct chunk_decoder *)),
        .jobs = jobs,
        .settling = setup->timing.has_cyc ? MOST_SETTLING / 2 : LEAST_SETTLING,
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
        chunk_decoder_free(lookahead->decoders[worker]);
    free(lookahead->decoders);
    block_cache_free(lookahead->blocks);
}

static struct chunk_decoder *decoder_of(struct lookahead *lookahead, unsigned worker)
{
    if (!lookahead->decoders[worker])
        lookahead->decoders[worker] = chunk_decoder_new(lookahead->blocks);
    return lookahead->decoders[worker];
}

struct block_finder *lookahead_finder(struct lookahead *lookahead)
{
    return &decoder_of(lookahead, 0)->finder;
}

static void decode_chunk(struct task *task, unsigned worker)
{
    struct chunk *chunk = (struct chunk *)task;

    chunk_decode(chunk, decoder_of(chunk->lookahead, worker));
}

void lookahead_give_back(struct lookahead *lookahead, struct chunk *chunk)
{
    chunk->next = lookahead->spare;
    lookahead->spare = chunk;
}

/* Sees to it that the first spare chunk is free for use. False if that would take too many. */
static bool prepare_spare(struct lookahead *lookahead)
{
    struct chunk **link = &lookahead->spare;

    while (*link && (*link)->loans)
        link = &(*link)->next;

    struct chunk *chunk = *link;

    if (chunk) {
        *link = chunk->next;
    } else if (lookahead->chunk_count < CHUNK_LIMIT) {
        lookahead->chunk_count++;
        chunk = NEW(struct chunk);
        chunk->task.run = decode_chunk;
        chunk->lookahead = lookahead;
        run_init(&chunk->run);
        flow_state_init(&chunk->exit);
    } else {
        return false;
    }
    lookahead_give_back(lookahead, chunk);
    return true;
}

/* Removes the first chunk, once no thread works on it. False if none had begun. */
static bool remove_first(struct lookahead *lookahead, struct chunk_line *line)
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

    remove_first(lookahead, line);
    lookahead_give_back(lookahead, chunk);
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

static size_t join_after(const struct lookahead *lookahead, struct bytes data, size_t psb,
                         size_t settling)
{
    if (lookahead->every_psb && trace_next_psb(data, psb + PSB_LENGTH) - psb < 2 * settling)
        settling = (trace_next_psb(data, psb + PSB_LENGTH) - psb) / 2;
    return psb + settling;
}

/* The first spare one, set to go on from the present. */
static struct chunk *begin_chunk(struct lookahead *lookahead, const struct present *present,
                                 size_t piece_index, const struct flow_state *state)
{
    struct chunk *chunk = lookahead->spare;

    lookahead->spare = chunk->next;
    chunk->next = NULL;
    chunk->piece = *trace_piece_at(&present->trace, piece_index);
    chunk->piece_index = piece_index;
    chunk->step_limit = lookahead->every_psb ? TEST_CHUNK_STEPS : CHUNK_STEPS;
    chunk->failures_before = lookahead->failures;
    chunk->run.settings = *present->settings;
    chunk->run.code = *present->code;
    flow_state_copy(&chunk->exit, state);
    return chunk;
}

/* Dense output can fill a chunk before the next PSB, and the rest need not wait for the reader. */
static void start_sequel(struct lookahead *lookahead, struct chunk_line *line,
                         const struct present *present, const struct chunk *full)
{
    size_t offset = full->exit.facts.cursor.offset;

    if (offset >= full->end || !prepare_spare(lookahead))
        return;

    struct chunk *chunk = begin_chunk(lookahead, present, full->piece_index, &full->exit);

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

static size_t usable_size(const struct trace_piece *piece)
{
    return piece->data.size > END_MARGIN ? piece->data.size - END_MARGIN : 0;
}

static bool decoder_is_past(const struct chunk_line *line, size_t offset)
{
    const struct cursor *cursor = &line->present.state->facts.cursor;

    return cursor->pieces_opened > line->piece + 1 ||
           (cursor->pieces_opened == line->piece + 1 && cursor->offset > offset);
}

/* Moves on to a PSB with room for a chunk after it. False if there is none. */
static bool find_next_start(const struct lookahead *lookahead, struct chunk_line *line)
{
    const struct cursor *cursor = &line->present.state->facts.cursor;

    if (decoder_is_past(line, line->offset + line->settling + JOIN_MARGIN)) {
        line->piece = cursor->pieces_opened - 1;
        line->offset = cursor->offset + line->size / 2;
        line->due = 0;
    }
    while (!line->due && line->piece < line->present.trace.end) {
        const struct trace_piece *piece = trace_piece_at(&line->present.trace, line->piece);
        uint64_t tsc;

        line->offset = trace_next_psb(piece->data, line->offset);
        if (join_after(lookahead, piece->data, line->offset, line->settling) >=
            usable_size(piece)) {
            line->piece++;
            line->offset = 0;
        } else {
            line->due = trace_psb_tsc(piece->data, line->offset, &tsc) && tsc ? tsc : UNTIMED;
        }
    }
    return line->due;
}

static void start_chunk(struct lookahead *lookahead, struct chunk_line *line)
{
    const struct present *present = &line->present;
    const struct trace_piece *piece = trace_piece_at(&present->trace, line->piece);
    size_t usable = usable_size(piece);
    size_t psb = line->offset;
    struct chunk *chunk = begin_chunk(lookahead, present, line->piece, present->state);

    chunk->due = line->due;
    line->due = 0;
    line->offset = trace_next_psb(piece->data, psb + line->size);
    chunk->is_sequel = false;
    chunk->join = join_after(lookahead, piece->data, psb, line->settling);
    chunk->settling = line->settling;
    line->settling = lookahead->settling;
    chunk->end = join_after(lookahead, piece->data, line->offset, line->settling);
    chunk->end = chunk->end < usable ? chunk->end : usable;
    if (!decoder_is_past(line, psb)) {
        flow_state_guess(&chunk->exit, &present->trace, line->piece, psb);
        chunk->exit.facts.window.continuous = lookahead->unpaused_votes >= 0;
    }
    *(line->first ? &line->last->next : &line->first) = chunk;
    line->last = chunk;
    line->count++;
    worker_pool_submit(lookahead->workers, &chunk->task);
}

/*
 * Only the reader starts chunks, and it may be busy with one for a while. Those with little output
 * cost no room in the caches, so more of them can wait.
 */
static unsigned depth_of(const struct lookahead *lookahead, const struct chunk_line *line)
{
    return (line->size == LARGEST_CHUNK_BYTES ? 3 : 1) * lookahead->jobs + 2;
}

static void note_recent(struct lookahead *lookahead, struct chunk_line *line)
{
    for (size_t index = 0; index < RECENT_LINES; index++)
        if (lookahead->recent[index] == line)
            return;
    lookahead->recent[lookahead->lines_added++ % RECENT_LINES] = line;
}

/* The line whose next chunk the reader will need first, or NULL. */
static struct chunk_line *most_urgent(struct lookahead *lookahead, struct chunk_line *current)
{
    struct chunk_line *best = find_next_start(lookahead, current) ? current : NULL;

    for (size_t index = 0; current->due != UNTIMED && index < RECENT_LINES; index++) {
        struct chunk_line *line = lookahead->recent[index];

        if (line && find_next_start(lookahead, line) && line->due < (best ? best->due : UNTIMED))
            best = line;
    }
    return best;
}

/* How many chunks the reader will need before the line's next. */
static unsigned chunks_before(const struct lookahead *lookahead, const struct chunk_line *line)
{
    unsigned count = line->count;

    for (size_t index = 0; line->due != UNTIMED && index < RECENT_LINES; index++) {
        const struct chunk_line *other = lookahead->recent[index];

        for (const struct chunk *chunk = other && other != line ? other->first : NULL;
             chunk && chunk->due <= line->due; chunk = chunk->next)
            count++;
    }
    return count;
}

void lookahead_top_up(struct lookahead *lookahead, struct chunk_line *line,
                      const struct present *present)
{
    const struct cursor *cursor = &present->state->facts.cursor;

    if (!lookahead->workers || !cursor->pieces_opened)
        return;

    size_t piece = cursor->pieces_opened - 1;

    while (line->first &&
           (line->first->piece_index < piece ||
            (line->first->piece_index == piece && line->first->end <= cursor->offset)))
        drop_first(lookahead, line);
    if (!flow_can_guess(present->settings))
        return;
    if (!line->size) {
        line->size = lookahead->every_psb ? PSB_LENGTH : FIRST_CHUNK_BYTES;
        line->settling = lookahead->settling;
    }
    line->present = *present;
    note_recent(lookahead, line);
    for (struct chunk_line *next = most_urgent(lookahead, line);
         next && chunks_before(lookahead, next) < depth_of(lookahead, next) &&
         prepare_spare(lookahead);
         next = most_urgent(lookahead, line))
        start_chunk(lookahead, next);
}

/* Aims at chunks whose output fills a tenth of their room, and so stays in the caches. */
static void adapt_size(struct chunk_line *line, const struct chunk *chunk)
{
    const struct flow_output *output = &chunk->run.output;
    size_t bytes = chunk->exit.facts.cursor.offset - chunk->join + 1;
    size_t load = output->step_count + output->moment_count / 4 + 1;
    size_t size = bytes * (CHUNK_STEPS / 10) / load;

    line->size = size < PSB_LENGTH            ? PSB_LENGTH
                 : size < LARGEST_CHUNK_BYTES ? size
                                              : LARGEST_CHUNK_BYTES;
    line->penalty = 0;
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

/* Whether it fails in a way that says nothing of how soon the clock settles, or of the next guess.
 */
static bool is_unlucky(const struct chunk *chunk, const struct present *present)
{
    if (chunk->usable)
        return flow_misguessed_pause(present->state, &chunk->run.entry, &chunk->exit);
    /* While a program starts, chunks run into code that is not mapped yet. */
    return chunk->run.stop == FLOW_NEEDS_CODE &&
           code_view_extends(present->code, &chunk->run.code) &&
           !code_view_equals(present->code, &chunk->run.code);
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

    bool begun = remove_first(lookahead, line);

    /* Tests want every chunk decoded, however busy the workers are. */
    if (!begun && lookahead->every_psb) {
        decode_chunk(&chunk->task, 0);
        begun = true;
    }

    bool unlucky = begun && is_unlucky(chunk, present);

    if (begun && guessed_right(chunk, present) && !lookahead->distrust) {
        if (!lookahead->every_psb && !chunk->is_sequel)
            adapt_size(line, chunk);
        if (chunk->run.stop == FLOW_FULL)
            start_sequel(lookahead, line, present, chunk);
        return chunk;
    }
    if (begun && !unlucky)
        learn_from_failure(lookahead, line, chunk);
    lookahead_give_back(lookahead, chunk);
    return NULL;
}
