/* Applies a selection to samples. It remembers the answers, so only one thread may use it. */
#pragma once

#include "decoder/base/hints.h"
#include "synth/sink/selection.h"

#define SELECTOR_PLACE_BITS 15

/* Whether -S and --dsos keep an address, in the address spaces that `spaces` stands for. */
struct known_place {
    uint64_t address, spaces;
    uint8_t cpumode;
    bool kept;
};

struct selector {
    const struct selection *selection; /* NULL if it keeps everything */
    bool limits_time;
    struct known_place *places; /* NULL if any place is kept */
    /* The context that was asked about last. */
    const struct sample_context *context;
    bool keeps_context;
    uint64_t spaces;
};

/* The selection may be NULL. */
void selector_init(struct selector *selector, const struct selection *selection);
void selector_free(struct selector *selector);

/* The slow parts of the functions below. */
void selector_learn_context(struct selector *selector, const struct sample_context *context);
bool selector_learn_place(const struct selector *selector, struct known_place *known,
                          uint8_t cpumode, uint64_t address);

static inline bool selector_keeps_context(struct selector *selector,
                                          const struct sample_context *context)
{
    if (UNLIKELY(context != selector->context))
        selector_learn_context(selector, context);
    return selector->keeps_context;
}

/* For a selector with `places`, in the context that was asked about last. */
ALWAYS_INLINE bool selector_keeps_address(const struct selector *selector, uint8_t cpumode,
                                          uint64_t address)
{
    struct known_place *known =
        &selector->places[(address + selector->spaces) * 0x9e3779b97f4a7c15 >>
                          (64 - SELECTOR_PLACE_BITS)];

    if (UNLIKELY(known->address != address || known->spaces != selector->spaces ||
                 known->cpumode != cpumode))
        return selector_learn_place(selector, known, cpumode, address);
    return known->kept;
}

/* By its thread and its address, which is what perf decides before it asks a dlfilter. */
ALWAYS_INLINE bool selector_keeps_place(struct selector *selector, const struct sample *sample)
{
    return selector_keeps_context(selector, sample->context) &&
           (!selector->places || selector_keeps_address(selector, sample->cpumode, sample->ip));
}

static inline bool selector_keeps_time(const struct selector *selector, uint64_t nanoseconds)
{
    return !selector->limits_time || selection_keeps_time(selector->selection, nanoseconds);
}

ALWAYS_INLINE bool selector_keeps(struct selector *selector, const struct sample *sample)
{
    return !selector->selection ||
           (selector_keeps_place(selector, sample) && selector_keeps_time(selector, sample->time));
}
