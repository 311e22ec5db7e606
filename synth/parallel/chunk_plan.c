/* Where chunks start, and in what order among the queues. */
#include "decoder/packet/psb.h"
#include "synth/parallel/planner.h"

#define UNTIMED UINT64_MAX

enum {
    CHUNK_BYTES = 8 << 10,
    /* A chunk that reads the end of its buffer cannot know what follows. */
    END_MARGIN = 64,
    /* A run pauses between packets, a little after the offset that it was given. */
    JOIN_MARGIN = 64,
};

static size_t chunk_size(const struct chunk_planner *planner)
{
    return planner->every_psb ? PSB_LENGTH : CHUNK_BYTES;
}

static size_t join_after(const struct chunk_planner *planner, struct bytes data, size_t psb,
                         size_t warm_up)
{
    if (planner->every_psb && psb_next(data, psb + PSB_LENGTH) - psb < 2 * warm_up)
        warm_up = (psb_next(data, psb + PSB_LENGTH) - psb) / 2;
    return psb + warm_up;
}

static size_t usable_size(const struct aux_buffer *buffer)
{
    return buffer->data.size > END_MARGIN ? buffer->data.size - END_MARGIN : 0;
}

static bool decoder_is_past(const struct chunk_list *list, size_t buffer, size_t offset)
{
    return position_is_before((struct trace_position){buffer, offset},
                              flow_position(list->present.state));
}

static bool missed_next_start(const struct chunk_list *list)
{
    return decoder_is_past(list, list->buffer, list->offset + list->warm_up + JOIN_MARGIN);
}

/* Moves on to a PSB with room for a chunk after it. False if there is none. */
static bool find_next_start(const struct chunk_planner *planner, struct chunk_list *list)
{
    struct trace_position position = flow_position(list->present.state);

    if (missed_next_start(list)) {
        list->buffer = position.buffer;
        list->offset = position.offset + chunk_size(planner) / 2;
        list->due = 0;
    }
    while (!list->due && list->buffer < list->present.trace.end) {
        const struct aux_buffer *buffer = trace_buffer(&list->present.trace, list->buffer);
        uint64_t tsc;

        list->offset = psb_next(buffer->data, list->offset);
        if (join_after(planner, buffer->data, list->offset, list->warm_up) >= usable_size(buffer)) {
            list->buffer++;
            list->offset = 0;
        } else {
            list->due = psb_tsc(buffer->data, list->offset, &tsc) && tsc ? tsc : UNTIMED;
        }
    }
    return list->due;
}

/* The chunk holds a copy of the present state. */
static void submit_guess(struct chunk_planner *planner, const struct chunk_list *list,
                         struct chunk *chunk)
{
    if (!decoder_is_past(list, chunk->buffer_index, chunk->psb)) {
        flow_guess(chunk->exit, &list->present.trace,
                   (struct trace_position){chunk->buffer_index, chunk->psb},
                   planner->unpaused_votes >= 0);
    }
    worker_pool_submit(planner->workers, &chunk->task);
}

static void start_chunk(struct chunk_planner *planner, struct chunk_list *list)
{
    const struct present *present = &list->present;
    const struct aux_buffer *buffer = trace_buffer(&present->trace, list->buffer);
    size_t usable = usable_size(buffer);
    size_t psb = list->offset;
    struct chunk *chunk = planner_begin_chunk(planner, present, list->buffer, present->state);

    chunk->due = list->due;
    list->due = 0;
    list->offset = psb_next(buffer->data, psb + chunk_size(planner));
    chunk->is_continuation = false;
    chunk->psb = psb;
    chunk->join = join_after(planner, buffer->data, psb, list->warm_up);
    chunk->warm_up = list->warm_up;
    list->warm_up = planner->warm_up;
    chunk->end = join_after(planner, buffer->data, list->offset, list->warm_up);
    chunk->end = chunk->end < usable ? chunk->end : usable;
    *(list->first ? &list->last->next : &list->first) = chunk;
    list->last = chunk;
    list->count++;
    submit_guess(planner, list, chunk);
}

static void note_recent(struct chunk_planner *planner, struct chunk_list *list)
{
    for (size_t index = 0; index < RECENT_LISTS; index++)
        if (planner->recent[index] == list)
            return;
    planner->recent[planner->lists_added++ % RECENT_LISTS] = list;
}

/* The line whose next chunk the reader will need first, or NULL. */
static struct chunk_list *most_urgent(struct chunk_planner *planner, struct chunk_list *current)
{
    struct chunk_list *best = find_next_start(planner, current) ? current : NULL;

    for (size_t index = 0; current->due != UNTIMED && index < RECENT_LISTS; index++) {
        struct chunk_list *list = planner->recent[index];

        if (list && find_next_start(planner, list) && list->due < (best ? best->due : UNTIMED))
            best = list;
    }
    return best;
}

/* How many chunks the reader will need before the line's next. */
static unsigned chunks_before(const struct chunk_planner *planner, const struct chunk_list *list)
{
    unsigned count = list->count;

    for (size_t index = 0; list->due != UNTIMED && index < RECENT_LISTS; index++) {
        const struct chunk_list *other = planner->recent[index];

        for (const struct chunk *chunk = other && other != list ? other->first : NULL;
             chunk && chunk->due <= list->due; chunk = chunk->next)
            count++;
    }
    return count;
}

void planner_top_up(struct chunk_planner *planner, struct chunk_list *list,
                    const struct present *present)
{
    if (!planner->workers || !flow_position(present->state).offset ||
        !flow_can_guess(present->settings))
        return;
    if (!list->warm_up)
        list->warm_up = planner->warm_up;
    list->present = *present;
    /* It has waited too long for other queues, so their times cannot be trusted. */
    if (list->due && missed_next_start(list))
        memset(planner->recent, 0, sizeof(planner->recent));
    note_recent(planner, list);
    for (struct chunk_list *next = most_urgent(planner, list);
         next && chunks_before(planner, next) < planner->jobs + 2 && planner_prepare_spare(planner);
         next = most_urgent(planner, list))
        start_chunk(planner, next);
}
