/*
 * Time as perf works it out from timing packets, in ticks of the TSC. Documentation/time.md has an
 * example.
 *
 * A TSC packet sets the time. An MTC packet moves it on: it holds 8 bits of the CTC, the count of
 * the core crystal clock, and a TMA packet ties that count to the TSC. CYC packets count the core's
 * cycles, which fill in the time between MTCs. The time never steps back.
 */
#pragma once

#include "decoder/packet/packet.h"

/* A TSC packet holds 56 bits of the counter. */
#define TSC_WRAP (UINT64_C(1) << 56)

struct clock_settings {
    uint32_t tsc_numerator, tsc_denominator; /* TSC:CTC, from CPUID leaf 15H; 0 if unknown */
    unsigned mtc_shift;                      /* MTCFreq: an MTC for every 2^this CTC ticks */
    double base_ratio;                       /* the core:bus ratio at which a cycle is a tick */
};

/* What turns an MTC's 8 bits of the CTC into time. All 0 until a TMA has come. */
struct mtc_count {
    uint64_t start;        /* when the MTC period that holds the TMA began */
    uint64_t periods;      /* from then to the last MTC */
    uint32_t last_payload; /* of that MTC, or the same bits of the TMA */
    uint32_t known_bits;   /* of `last_payload`, as a mask */
};

/*
 * A zeroed one is at the start of a trace. Parallel decoding compares clocks byte for byte, so
 * nothing here may depend on packets long past, and the padding is never written.
 */
struct clock {
    uint64_t now;        /* 0 until a TSC packet has come */
    uint64_t last_tsc;   /* which may lie a little before `now` */
    uint64_t reference;  /* supplies the top byte of the next TSC packet, once; else 0 */
    uint64_t buffer_end; /* no time in this buffer is later; 0 when unknown */
    uint32_t cbr;        /* the core:bus ratio; 0 when unknown */

    /* The rest is private. */
    bool cyc_usable;     /* `cycles_start` and `cycle_length` are both known */
    bool cycle_measured; /* `cycle_length` comes from the trace ahead, not from `cbr` */
    double cycle_length; /* in ticks */
    double cycles_start; /* the time at which `cycles` was 0 */
    uint64_t cycles;
    struct mtc_count mtc;
};

/* The TSC nearest to `reference` that ends in the packet's 56 bits. */
uint64_t clock_full_tsc(uint64_t payload, uint64_t reference);

/* In ticks; 0 if unknown. */
uint64_t clock_mtc_period(const struct clock_settings *settings);

/* Forgets the time, at a gap in the trace. */
void clock_lose(struct clock *clock);
/* MTC packets may have been missed, so they are of no use until the next TMA. */
void clock_await_tma(struct clock *clock);

/*
 * One function for each timing packet. Each says whether the packet could be used, and clock_cbr()
 * whether the ratio changed. `after_cyc` says that a CYC came just before, and so counted the
 * cycles up to this very packet.
 */
bool clock_tsc(struct clock *clock, const struct clock_settings *settings, uint64_t payload,
               bool after_cyc);
bool clock_tma(struct clock *clock, const struct clock_settings *settings,
               const struct packet *tma);
/* `ahead` is the rest of the buffer, where the next MTC tells how long a cycle is. */
bool clock_mtc(struct clock *clock, const struct clock_settings *settings, uint32_t payload,
               bool after_cyc, struct bytes ahead, enum packet_context context);
bool clock_cbr(struct clock *clock, const struct clock_settings *settings, uint32_t ratio);

/* Only a damaged trace counts past 64 bits, where C leaves the conversion undefined. */
static inline uint64_t whole_part(double value)
{
    return value < 0x1p64 ? (uint64_t)value : 0;
}

/* Time never steps back, though an estimate from cycles may overshoot the next MTC or TSC. */
static inline void clock_advance(struct clock *clock, uint64_t time)
{
    clock->now = time > clock->now ? time : clock->now;
}

/* The sum of the cycles is converted, not each packet's, so that rounding errors do not add up. */
static inline bool clock_cyc(struct clock *clock, uint64_t cycles)
{
    if (!clock->cyc_usable)
        return false;
    clock->cycles += cycles;
    clock_advance(clock,
                  whole_part(clock->cycles_start + (double)clock->cycles * clock->cycle_length));
    return true;
}
