/* Where chunks start, and in what order among the queues. */
#include "decoder/packet/psb.h"
#include "synth/parallel/lookahead.h"

#define UNTIMED UINT64_MAX

enum {
    CHUNK_BYTES = 8 << 10,
    /* A chunk that reads the end of its buffer cannot know what follows. */
    END_MARGIN = 64,
    /* A run pauses between packets, a little after the offset that it was given. */
    JOIN_MARGIN = 64,
};

static size_t chunk_size(const struct lookahead *lookahead)
{
    return lookahead->every_psb ? PSB_LENGTH : CHUNK_BYTES;
}

static size_t join_after(const struct lookahead *lookahead, struct bytes data, size_t psb,
                         size_t settling)
{
    if (lookahead->every_psb && psb_next(data, psb + PSB_LENGTH) - psb < 2 * settling)
        settling = (psb_next(data, psb + PSB_LENGTH) - psb) / 2;
    return psb + settling;
}

static size_t usable_size(const struct trace_piece *piece)
{
    return piece->data.size > END_MARGIN ? piece->data.size - END_MARGIN : 0;
}

static bool decoder_is_past(const struct chunk_line *line, size_t piece, size_t offset)
{
    const struct cursor *cursor = &line->present.state->facts.cursor;

    return cursor->pieces_opened > piece + 1 ||
           (cursor->pieces_opened == piece + 1 && cursor->offset > offset);
}

static bool missed_next_start(const struct chunk_line *line)
{
    return decoder_is_past(line, line->piece, line->offset + line->settling + JOIN_MARGIN);
}

/* Moves on to a PSB with room for a chunk after it. False if there is none. */
static bool find_next_start(const struct lookahead *lookahead, struct chunk_line *line)
{
    const struct cursor *cursor = &line->present.state->facts.cursor;

    if (missed_next_start(line)) {
        line->piece = cursor->pieces_opened - 1;
        line->offset = cursor->offset + chunk_size(lookahead) / 2;
        line->due = 0;
    }
    while (!line->due && line->piece < line->present.trace.end) {
        const struct trace_piece *piece = trace_piece_at(&line->present.trace, line->piece);
        uint64_t tsc;

        line->offset = psb_next(piece->data, line->offset);
        if (join_after(lookahead, piece->data, line->offset, line->settling) >=
            usable_size(piece)) {
            line->piece++;
            line->offset = 0;
        } else {
            line->due = psb_tsc(piece->data, line->offset, &tsc) && tsc ? tsc : UNTIMED;
        }
    }
    return line->due;
}

/* The chunk holds a copy of the present state. */
static void submit_guess(struct lookahead *lookahead, const struct chunk_line *line,
                         struct chunk *chunk)
{
    if (!decoder_is_past(line, chunk->piece_index, chunk->psb)) {
        flow_state_guess(&chunk->exit, &line->present.trace, chunk->piece_index, chunk->psb);
        chunk->exit.facts.window.continuous = lookahead->unpaused_votes >= 0;
    }
    worker_pool_submit(lookahead->workers, &chunk->task);
}

static void start_chunk(struct lookahead *lookahead, struct chunk_line *line)
{
    const struct present *present = &line->present;
    const struct trace_piece *piece = trace_piece_at(&present->trace, line->piece);
    size_t usable = usable_size(piece);
    size_t psb = line->offset;
    struct chunk *chunk = lookahead_begin_chunk(lookahead, present, line->piece, present->state);

    chunk->due = line->due;
    line->due = 0;
    line->offset = psb_next(piece->data, psb + chunk_size(lookahead));
    chunk->is_sequel = false;
    chunk->psb = psb;
    chunk->join = join_after(lookahead, piece->data, psb, line->settling);
    chunk->settling = line->settling;
    line->settling = lookahead->settling;
    chunk->end = join_after(lookahead, piece->data, line->offset, line->settling);
    chunk->end = chunk->end < usable ? chunk->end : usable;
    *(line->first ? &line->last->next : &line->first) = chunk;
    line->last = chunk;
    line->count++;
    submit_guess(lookahead, line, chunk);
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
    if (!lookahead->workers || !present->state->facts.cursor.pieces_opened ||
        !flow_can_guess(present->settings))
        return;
    if (!line->settling)
        line->settling = lookahead->settling;
    line->present = *present;
    /* It has waited too long for other queues, so their times cannot be trusted. */
    if (line->due && missed_next_start(line))
        memset(lookahead->recent, 0, sizeof(lookahead->recent));
    note_recent(lookahead, line);
    for (struct chunk_line *next = most_urgent(lookahead, line);
         next && chunks_before(lookahead, next) < lookahead->jobs + 2 &&
         lookahead_prepare_spare(lookahead);
         next = most_urgent(lookahead, line))
        start_chunk(lookahead, next);
}
