/* Copying and comparing the decoder's state. */
#include "decoder/flow/state.h"

struct flow_state *flow_state_new(void)
{
    struct flow_state *state = NEW(struct flow_state);

    state->pending.kinds = STEP_BRANCH;
    return state;
}

void flow_state_free(struct flow_state *state)
{
    if (!state)
        return;
    VECTOR_FREE(state->returns);
    VECTOR_FREE(state->journal.entries);
    VECTOR_FREE(state->journal.steps_with_cycles);
    free(state->payloads);
    free(state);
}

struct trace_position flow_position(const struct flow_state *state)
{
    size_t opened = state->cursor.buffers_opened;

    return (struct trace_position){opened ? opened - 1 : 0, state->cursor.offset};
}

struct code_address flow_missing_code(const struct flow_state *state)
{
    return (struct code_address){state->missing_ip, state->processor.code_is_guest};
}

void flow_give_up_on_code(struct flow_state *state, bool report)
{
    state->on_missing_code = report ? MISSING_REPORT : MISSING_SKIP;
}

void flow_report_next_step(struct flow_state *state)
{
    state->must_report = true;
}

void flow_report_next_branch(struct flow_state *state)
{
    state->must_report_branch = true;
}

uint64_t flow_packet_time(const struct flow_state *state)
{
    return state->time.applied;
}

void flow_set_time(struct flow_state *state, uint64_t ticks)
{
    state->time.ticks = ticks;
}

bool flow_window_is_continuous(const struct flow_state *state)
{
    return state->window.continuous;
}

static void copy_state(struct flow_state *copy, const struct flow_state *state)
{
    memcpy(copy, state, FLOW_STATE_PLAIN_BYTES);
    copy->block_cursor = state->block_cursor;
    copy->maps_id = state->maps_id;
    copy->generation = state->generation;
    if (state->payloads)
        memcpy(payloads_of(copy), state->payloads, sizeof(*state->payloads));
    else if (copy->payloads)
        memset(copy->payloads, 0, sizeof(*copy->payloads));
    copy->returns.count = 0;
    if (state->returns.count) {
        VECTOR_RESERVE(copy->returns, state->returns.count);
        copy->returns.count = state->returns.count;
        memcpy(copy->returns.items, state->returns.items,
               state->returns.count * sizeof(*state->returns.items));
    }
}

void flow_save(struct flow_state **checkpoint, const struct flow_state *state)
{
    if (!*checkpoint)
        *checkpoint = flow_state_new();
    copy_state(*checkpoint, state);
}

void flow_restore(struct flow_state *state, const struct flow_state *checkpoint)
{
    copy_state(state, checkpoint);
}

bool flow_can_guess(const struct flow_settings *settings)
{
    return settings->sampling != SAMPLING_INSTRUCTIONS || settings->period == 1;
}

static bool rounds_by_total(const struct cycle_count *cycles, const struct flow_settings *settings)
{
    return (settings->cycles == CYCLES_EXACT || settings->cycles == CYCLES_APPROXIMATE) &&
           !cycles->from_cyc;
}

void flow_prepare_join(struct flow_state *guess, const struct flow_settings *settings,
                       bool continuous)
{
    guess->window.continuous &= continuous;
    if (rounds_by_total(&guess->cycles, settings))
        cycles_defer(&guess->cycles);
    if (settings->sampling == SAMPLING_TICKS)
        guess->window.pause_guess = PAUSE_GUESS_UNUSED;
}

/* Only differences of counts matter, so the totals restart from zero. */
static void restart_counts(struct flow_state *state, const struct flow_settings *settings)
{
    struct instruction_counters *counters = &state->instructions;
    struct cycle_count *cycles = &state->cycles;

    if (settings->sampling != SAMPLING_INSTRUCTIONS)
        counters->period = counters->total;
    if (!settings->kernel_start && settings->sampling != SAMPLING_TICKS)
        counters->clock = counters->applied = counters->total;
    counters->reported -= counters->total;
    counters->clock -= counters->total;
    counters->applied -= counters->total;
    counters->period -= counters->total;
    counters->total = 0;

    if (rounds_by_total(cycles, settings))
        return;
    if (cycles->from_cyc) {
        cycles->base = cycles->total;
        cycles->base_time = 0;
    }
    if (settings->cycles == CYCLES_EXACT)
        cycles->applied = cycles->total;
    else
        cycles->last_exact = cycles->total;

    /* The estimate only ever raises the total, which a base below zero would defeat. */
    uint64_t origin = cycles->base;

    cycles->total -= origin;
    cycles->applied -= origin;
    cycles->last_exact -= origin;
    cycles->reported -= origin;
    cycles->base = 0;
}

/* Clears what an earlier packet left, and what nothing will read before it is set again. */
static void clear_leftovers(struct flow_state *state)
{
    struct waiting_events *waiting = &state->waiting;

    state->missing_ip = 0;
    if (!state->new_trace)
        state->trace_number = 0;
    if (state->packet_state == STATE_IN_SYNC) {
        state->position.tnt_bits = 0;
        state->position.tip_suppressed = false;
    }
    state->pending.was_interruptible = false;
    if (!waiting->kinds && !waiting->announced && !waiting->interrupt) {
        waiting->ptwrite = waiting->mwait = waiting->power_entry = 0;
        waiting->transaction = waiting->announced_transaction = 0;
        waiting->event_type = waiting->event_vector = 0;
    }
}

/* Padding is compared too. If it differs, a good guess is dropped, which costs only time. */
static bool same_bytes(const void *one, const void *other, size_t size)
{
    return memcmp(one, other, size) == 0;
}

static bool same_payloads(struct flow_state *one, struct flow_state *other)
{
    if (!one->payloads && !other->payloads)
        return true;

    const struct event_payloads *first = payloads_of(one), *second = payloads_of(other);

    return same_bytes(first->data, second->data, one->waiting.data_count * sizeof(*first->data)) &&
           same_bytes(&first->pebs, &second->pebs, sizeof(first->pebs));
}

static bool equivalent(struct flow_state *one, struct flow_state *other,
                       const struct flow_settings *settings)
{
    if (!flow_can_guess(settings) || one->returns.count != other->returns.count)
        return false;
    for (size_t index = 0; index < one->returns.count; index++)
        if (one->returns.items[index].ip != other->returns.items[index].ip)
            return false;
    restart_counts(one, settings);
    restart_counts(other, settings);
    clear_leftovers(one);
    clear_leftovers(other);
    return same_bytes(one, other, FLOW_STATE_PLAIN_BYTES) && same_payloads(one, other);
}

bool flow_misguessed_pause(const struct flow_state *truth, const struct flow_state *entry,
                           const struct flow_state *exit)
{
    return exit->window.pause_guess == PAUSE_GUESS_USED &&
           entry->window.continuous != truth->window.continuous;
}

static void resolve_pause_guess(const struct sampling_window *known, struct sampling_window *entry,
                                struct sampling_window *exit)
{
    if (exit->pause_guess != PAUSE_GUESS_USED)
        entry->continuous = known->continuous;
    if (exit->pause_guess == PAUSE_GUESS_UNUSED)
        exit->continuous = known->continuous;
    entry->pause_guess = exit->pause_guess = PAUSE_KNOWN;
}

bool flow_join(struct flow_state *truth, struct flow_state *entry, struct flow_state *exit,
               struct flow_output *output, const struct flow_settings *settings)
{
    const struct cycle_count *known = &truth->cycles;
    struct cycle_count *guessed = &entry->cycles;

    if (entry->window.pause_guess)
        resolve_pause_guess(&truth->window, &entry->window, &exit->window);
    if (!guessed->deferred)
        return equivalent(truth, entry, settings);
    /* A CYC packet would have added true cycles to a place in the journal. */
    if (known->from_cyc || exit->cycles.from_cyc ||
        known->exact_for_next != guessed->exact_for_next)
        return false;
    memcpy(guessed, known, sizeof(*known));
    if (!equivalent(truth, entry, settings))
        return false;
    cycles_resolve(known, &exit->cycles, &exit->journal, &settings->clock, output->steps,
                   settings->cycles);
    return true;
}
