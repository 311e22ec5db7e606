/*
 * Time as perf reconstructs it, in TSC ticks: set by TSC packets, advanced by the crystal clock's
 * MTC packets, and interpolated between them by CYC packets. It never steps back.
 */
#pragma once

#include "decoder/packet/packet.h"

struct clock_settings {
    uint32_t tsc_numerator, tsc_denominator; /* TSC ticks to crystal ticks; 0 when unknown */
    unsigned mtc_shift;                      /* an MTC comes every 2^shift crystal ticks; to 15 */
    double base_ratio;                       /* the core:bus ratio at which a cycle is a tick */
};

/* The crystal clock, from the last TMA on. */
struct crystal {
    uint64_t origin;  /* the TSC at the last MTC boundary before the TMA */
    uint64_t elapsed; /* crystal ticks since then */
    uint32_t last_mtc;
    bool aligned;   /* a TMA has come, and nothing since has made it doubtful */
    bool first_mtc; /* `last_mtc` is still the TMA's, which lacks the bits above its 16 */
};

struct clock {
    uint64_t now;       /* 0 until a TSC packet has come */
    uint64_t last_tsc;  /* which may lie a little before `now` */
    uint64_t reference; /* supplies the top byte of the next TSC packet, once; else 0 */
    uint64_t horizon;   /* no time in this buffer is later; 0 when unknown */
    struct crystal crystal;
    uint64_t anchor, cycles; /* a time, and the cycles since it */
    double ticks_per_cycle;
    uint32_t cbr;    /* the core:bus ratio; 0 when unknown */
    bool calibrated; /* `ticks_per_cycle` was measured, not derived from the ratio */
};

/* The TSC nearest to `reference` that ends in the packet's 56 bits. */
uint64_t clock_full_tsc(uint64_t payload, uint64_t reference);

/* Forgets the time, at a gap in the trace. */
void clock_lose(struct clock *clock);

/*
 * One function for each timing packet. Each says whether the packet could be used, and clock_cbr()
 * whether the ratio changed. `after_cyc` says that a CYC came just before, and so counted the
 * cycles up to this very moment.
 */
bool clock_tsc(struct clock *clock, const struct clock_settings *settings, uint64_t payload,
               bool after_cyc);
bool clock_tma(struct clock *clock, const struct clock_settings *settings,
               const struct packet *tma);
/* `ahead` is the rest of the buffer, where the next MTC tells how long a cycle is. */
bool clock_mtc(struct clock *clock, const struct clock_settings *settings, uint32_t payload,
               bool after_cyc, struct bytes ahead, enum packet_context context);
bool clock_cbr(struct clock *clock, const struct clock_settings *settings, uint32_t ratio);

/* Only a damaged trace counts past 64 bits, and C leaves that conversion undefined. */
static inline uint64_t whole_part(double value)
{
    return value < 0x1p64 ? (uint64_t)value : 0;
}

static inline bool clock_cyc(struct clock *clock, uint64_t cycles)
{
    clock->cycles += cycles;
    if (!clock->anchor || !(clock->calibrated || clock->cbr))
        return false;

    uint64_t time =
        whole_part((double)clock->anchor + (double)clock->cycles * clock->ticks_per_cycle);

    clock->now = time > clock->now ? time : clock->now;
    return true;
}
