/* Skips to a time without decoding. Each PSB+ has a TSC packet, and decoding can start there. */
#include "decoder/flow/state_machine.h"

#include "decoder/packet/psb.h"

#define LONGEST_SEARCH (1 << 20)

enum psb_time {
    PSB_UNTIMED,
    PSB_EARLIER,
    PSB_NOT_EARLIER,
};

static enum psb_time compare_psb(const struct aux_buffer *buffer, size_t psb, uint64_t ticks)
{
    uint64_t tsc;

    if (psb >= buffer->data.size || !psb_tsc(buffer->data, psb, &tsc))
        return PSB_UNTIMED;
    return clock_full_tsc(tsc, buffer->reference) < ticks ? PSB_EARLIER : PSB_NOT_EARLIER;
}

/* Narrows the search for the last PSB before `ticks`, so that not all of a buffer is read. */
static size_t bisect_buffer(const struct aux_buffer *buffer, size_t low, uint64_t ticks)
{
    for (size_t high = buffer->data.size; high - low > LONGEST_SEARCH;) {
        size_t middle = low + (high - low) / 2;
        size_t psb = psb_next((struct bytes){buffer->data.data, high}, middle);

        if (psb < high && compare_psb(buffer, psb, ticks) == PSB_EARLIER)
            low = psb;
        else
            high = middle;
    }
    return low;
}

/* The reference of the last buffer from `index` on that begins before `ticks`, or 0. */
static uint64_t last_earlier_reference(const struct trace *trace, size_t index, uint64_t ticks,
                                       struct skip_observer observer)
{
    uint64_t reference = 0;

    for (; index < trace->end; index++) {
        const struct aux_buffer *buffer = trace_buffer(trace, index);
        enum psb_time time = compare_psb(buffer, psb_next(buffer->data, 0), ticks);

        if (time == PSB_NOT_EARLIER)
            break;
        if (time == PSB_EARLIER)
            reference = buffer->reference;
        observer.passed(observer.self, buffer->data);
    }
    return reference;
}

/*
 * Moves to the last buffer that begins before `ticks`. Buffers with the same reference were copied
 * together, so it takes the first of those.
 */
static bool skip_buffers(struct flow_state *state, const struct trace *trace, uint64_t ticks,
                         struct skip_observer observer)
{
    size_t index = state->cursor.buffers_opened;
    uint64_t reference = last_earlier_reference(trace, index, ticks, observer);

    for (; reference && index < trace->end; index++) {
        const struct aux_buffer *buffer = trace_buffer(trace, index);

        if (buffer->reference == reference && buffer->data.size) {
            state->cursor.buffers_opened = index + 1;
            state->cursor.offset = 0;
            begin_buffer_after_gap(state, buffer);
            return true;
        }
    }
    return false;
}

/* The last of the unbroken run of PSBs before `ticks` that begins with `psb`. */
static size_t last_earlier_psb(const struct aux_buffer *buffer, size_t psb, uint64_t ticks)
{
    for (;;) {
        size_t next = psb_next(buffer->data, psb + 1);

        if (compare_psb(buffer, next, ticks) != PSB_EARLIER)
            return psb;
        psb = next;
    }
}

/* True if the cursor has moved, or if only a PSB without a time is in the way. */
static bool skip_within_buffer(struct flow_state *state, const struct aux_buffer *buffer,
                               uint64_t ticks)
{
    /* A PSB that the decoder is still walking to has been read, but can yet be entered. */
    size_t start =
        state->cursor.offset - (state->packet_state == STATE_FUP_IN_PSB ? PSB_LENGTH : 0);
    size_t psb = psb_next(buffer->data, bisect_buffer(buffer, start, ticks));
    enum psb_time time = compare_psb(buffer, psb, ticks);

    if (time != PSB_EARLIER)
        return time == PSB_UNTIMED && psb < buffer->data.size;
    state->cursor.offset = last_earlier_psb(buffer, psb, ticks);
    lose_sync(state);
    /* The next TSC packet gets its top bits from this. perf leaves it out, and then has no time. */
    state->clock.reference = buffer->reference;
    return true;
}

bool flow_skip_ahead(struct flow_state *state, const struct trace *trace, uint64_t ticks,
                     struct skip_observer observer)
{
    bool changed_buffer = skip_buffers(state, trace, ticks, observer);

    if (!state->cursor.buffers_opened)
        return false;
    return skip_within_buffer(state, current_buffer(trace, &state->cursor), ticks) ||
           changed_buffer;
}
