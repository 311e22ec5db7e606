#include "decoder/packet/clock.h"

#include "decoder/packet/stretch.h"

#define TSC_WRAP (UINT64_C(1) << 56)
/* A TSC packet can be overtaken by timing packets this much later than itself. */
#define TSC_SLIP 0x10000
/* A measured cycle longer than this many nominal ones means that the core slept. */
#define SLOWEST_CYCLE 1.25

uint64_t clock_full_tsc(uint64_t payload, uint64_t reference)
{
    uint64_t tsc = (reference & ~(TSC_WRAP - 1)) | payload;

    if (tsc < reference)
        return reference - tsc > TSC_WRAP / 2 ? tsc + TSC_WRAP : tsc;
    return tsc - reference > TSC_WRAP / 2 ? tsc - TSC_WRAP : tsc;
}

void clock_lose(struct clock *clock)
{
    clock->now = 0;
    clock->crystal.aligned = false;
}

static double nominal_cycle(const struct clock_settings *settings, uint32_t ratio)
{
    return ratio ? settings->base_ratio / ratio : 0;
}

static void anchor_cycles(struct clock *clock, const struct clock_settings *settings)
{
    clock->anchor = clock->now;
    clock->cycles = 0;
    clock->calibrated = false;
    clock->ticks_per_cycle = nominal_cycle(settings, clock->cbr);
}

bool clock_tsc(struct clock *clock, const struct clock_settings *settings, uint64_t payload,
               bool after_cyc)
{
    bool usable = clock->reference || clock->now;

    if (clock->reference) {
        clock->now = clock->last_tsc = clock_full_tsc(payload, clock->reference);
    } else if (clock->now) {
        uint64_t tsc = (clock->now & ~(TSC_WRAP - 1)) | payload;
        bool far_behind = tsc < clock->now && clock->now - tsc >= TSC_SLIP;
        bool wrapped = far_behind && (!clock->horizon || tsc + TSC_WRAP < clock->horizon);

        clock->last_tsc = wrapped ? tsc + TSC_WRAP : tsc;
        if (wrapped || tsc > clock->now)
            clock->now = clock->last_tsc;
    }
    clock->reference = 0;
    clock->crystal.aligned = false;
    if (after_cyc)
        anchor_cycles(clock, settings);
    return usable;
}

static uint64_t crystal_to_ticks(const struct clock_settings *settings, uint64_t crystal_ticks)
{
    if (crystal_ticks <= UINT32_MAX)
        return crystal_ticks * settings->tsc_numerator / settings->tsc_denominator;
    return crystal_ticks / settings->tsc_denominator * settings->tsc_numerator +
           crystal_to_ticks(settings, crystal_ticks % settings->tsc_denominator);
}

bool clock_tma(struct clock *clock, const struct clock_settings *settings, const struct packet *tma)
{
    if (!settings->tsc_numerator || !settings->tsc_denominator)
        return false;

    uint64_t past_boundary = tma->payload & ((1U << settings->mtc_shift) - 1);

    clock->crystal.origin =
        clock->last_tsc - tma->detail - crystal_to_ticks(settings, past_boundary);
    clock->crystal.elapsed = 0;
    clock->crystal.last_mtc = (uint8_t)(tma->payload >> settings->mtc_shift);
    clock->crystal.aligned = clock->crystal.first_mtc = true;
    return true;
}

/* Returns the TSC at this MTC. */
static uint64_t advance_crystal(struct crystal *crystal, const struct clock_settings *settings,
                                uint32_t mtc)
{
    /* Periods count modulo what the earlier packet could tell, and at least one has passed. */
    uint32_t modulus =
        crystal->first_mtc && settings->mtc_shift > 8 ? 1U << (16 - settings->mtc_shift) : 256;
    uint32_t periods = (mtc - crystal->last_mtc - 1) % modulus + 1;

    crystal->elapsed += periods << settings->mtc_shift;
    crystal->last_mtc = mtc;
    crystal->first_mtc = false;
    return crystal->origin + crystal_to_ticks(settings, crystal->elapsed);
}

/* After these, the core may have stopped counting cycles, or time is counted from elsewhere. */
static bool breaks_stretch(enum packet_kind kind)
{
    return PACKET_BIT(kind) &
           (PACKET_BIT(PACKET_TIP_PGD) | PACKET_BIT(PACKET_TRACESTOP) | PACKET_BIT(PACKET_OVF) |
            PACKET_BIT(PACKET_EXSTOP) | PACKET_BIT(PACKET_MWAIT) | PACKET_BIT(PACKET_PWRE) |
            PACKET_BIT(PACKET_PWRX) | PACKET_BIT(PACKET_TSC) | PACKET_BIT(PACKET_TMA));
}

static void accept_measurement(struct clock *clock, const struct clock_settings *settings,
                               uint64_t ticks, uint64_t cycles, uint32_t ratio)
{
    if (!cycles)
        return;

    double measured = (double)ticks / (double)cycles;

    if (ratio && measured / nominal_cycle(settings, ratio) > SLOWEST_CYCLE)
        return;
    clock->ticks_per_cycle = measured;
    clock->calibrated = true;
}

/* Measures a cycle between this MTC and the next whose cycles are known exactly. */
static void calibrate(struct clock *clock, const struct clock_settings *settings,
                      struct stretch stretch)
{
    struct crystal crystal = clock->crystal;
    uint64_t time = clock->now;
    uint32_t ratio = 0;

    for (struct packet packet;; stretch.at += packet.length) {
        stretch_skip_frequent(&stretch);
        if (packet_read(stretch.at, stretch.end, &stretch.context, &packet) != PACKET_OK ||
            breaks_stretch(packet.kind))
            return;
        if (packet.kind == PACKET_MTC) {
            uint64_t later = advance_crystal(&crystal, settings, (uint32_t)packet.payload);

            if (later < time)
                return;
            time = later;
            if (stretch.after_cyc)
                break;
        } else if (packet.kind == PACKET_CBR) {
            if (ratio && ratio != packet.payload)
                return;
            ratio = (uint32_t)packet.payload;
        } else if (packet.kind == PACKET_CYC) {
            stretch.cycles += packet.payload;
        }
        if (packet.kind != PACKET_PAD)
            stretch.after_cyc = packet.kind == PACKET_CYC;
    }
    accept_measurement(clock, settings, time - clock->now, stretch.cycles,
                       ratio ? ratio : clock->cbr);
}

bool clock_mtc(struct clock *clock, const struct clock_settings *settings, uint32_t payload,
               bool after_cyc, struct bytes ahead, enum packet_context context)
{
    if (!clock->crystal.aligned)
        return false;

    uint64_t time = advance_crystal(&clock->crystal, settings, payload);

    if (time > clock->now)
        clock->now = time;
    if (after_cyc) {
        anchor_cycles(clock, settings);
        calibrate(clock, settings,
                  (struct stretch){ahead.data, ahead.data + ahead.size, context, 0, true});
    }
    return true;
}

bool clock_cbr(struct clock *clock, const struct clock_settings *settings, uint32_t ratio)
{
    if (ratio == clock->cbr)
        return false;
    clock->cbr = ratio;
    clock->anchor = clock->now;
    clock->cycles = 0;
    if (!clock->calibrated)
        clock->ticks_per_cycle = nominal_cycle(settings, ratio);
    return true;
}
