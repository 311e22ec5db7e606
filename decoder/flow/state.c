/* Copying and comparing the decoder's state. */
#include "decoder/flow/flow.h"

void flow_state_init(struct flow_state *state)
{
    memset(state, 0, sizeof(*state));
    state->facts.pending.kinds = STEP_BRANCH;
}

void flow_state_free(struct flow_state *state)
{
    VECTOR_FREE(state->returns);
    free(state->payloads);
    state->payloads = NULL;
}

void flow_state_copy(struct flow_state *copy, const struct flow_state *state)
{
    memcpy(&copy->facts, &state->facts, sizeof(state->facts));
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

bool flow_can_guess(const struct flow_settings *settings)
{
    return settings->sampling != SAMPLING_INSTRUCTIONS || settings->period == 1;
}

static bool rounds_by_total(const struct cycle_count *cycles, const struct flow_settings *settings)
{
    return (settings->cycles == CYCLES_EXACT || settings->cycles == CYCLES_APPROXIMATE) &&
           !cycles->from_cyc;
}

void flow_prepare_join(struct flow_state *guess, const struct flow_settings *settings)
{
    if (rounds_by_total(&guess->facts.cycles, settings))
        cycles_defer(&guess->facts.cycles);
    if (settings->sampling == SAMPLING_TICKS)
        guess->facts.window.pause_guess = PAUSE_GUESS_UNUSED;
}

/* Only differences of counts matter, so the totals restart from zero. */
static void restart_counts(struct flow_facts *facts, const struct flow_settings *settings)
{
    struct instruction_counters *counters = &facts->instructions;
    struct cycle_count *cycles = &facts->cycles;

    if (settings->sampling != SAMPLING_INSTRUCTIONS)
        counters->period = counters->total;
    if (!settings->kernel_start && settings->sampling != SAMPLING_TICKS)
        counters->clock = counters->shown = counters->total;
    counters->reported -= counters->total;
    counters->clock -= counters->total;
    counters->shown -= counters->total;
    counters->period -= counters->total;
    counters->total = 0;

    if (rounds_by_total(cycles, settings))
        return;
    if (cycles->from_cyc) {
        cycles->base = cycles->total;
        cycles->base_time = 0;
    }
    if (settings->cycles == CYCLES_EXACT)
        cycles->shown = cycles->total;
    else
        cycles->pinned = cycles->total;

    /* The estimate only ever raises the total, which a base below zero would defeat. */
    uint64_t origin = cycles->base;

    cycles->total -= origin;
    cycles->shown -= origin;
    cycles->pinned -= origin;
    cycles->reported -= origin;
    cycles->base = 0;
}

/* Clears what an earlier packet left, and what nothing will read before it is set again. */
static void clear_leftovers(struct flow_facts *facts)
{
    struct waiting_events *waiting = &facts->waiting;

    facts->missing_ip = 0;
    if (!facts->new_trace)
        facts->trace_number = 0;
    if (facts->packet_state == STATE_IN_SYNC) {
        facts->position.tnt_bits = 0;
        facts->position.tip_suppressed = false;
    }
    facts->pending.was_interruptible = false;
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

    return same_bytes(first->data, second->data,
                      one->facts.waiting.data_count * sizeof(*first->data)) &&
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
    restart_counts(&one->facts, settings);
    restart_counts(&other->facts, settings);
    clear_leftovers(&one->facts);
    clear_leftovers(&other->facts);
    return same_bytes(&one->facts, &other->facts, sizeof(one->facts)) && same_payloads(one, other);
}

bool flow_misguessed_pause(const struct flow_state *truth, const struct flow_state *entry,
                           const struct flow_state *exit)
{
    return exit->facts.window.pause_guess == PAUSE_GUESS_USED &&
           entry->facts.window.continuous != truth->facts.window.continuous;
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
    const struct cycle_count *known = &truth->facts.cycles;
    struct cycle_count *guessed = &entry->facts.cycles;

    if (entry->facts.window.pause_guess)
        resolve_pause_guess(&truth->facts.window, &entry->facts.window, &exit->facts.window);
    if (!guessed->deferred)
        return equivalent(truth, entry, settings);
    /* A CYC packet would have added true cycles to a place in the journal. */
    if (known->from_cyc || exit->facts.cycles.from_cyc || known->fresh != guessed->fresh)
        return false;
    memcpy(guessed, known, sizeof(*known));
    if (!equivalent(truth, entry, settings))
        return false;
    cycles_resolve(known, &exit->facts.cycles, &output->deferred_cycles, &settings->clock,
                   output->steps, settings->cycles);
    return true;
}
