#include "decoder/time/timer.h"

/* A TSC packet holds 56 bits of the counter. */
#define TSC_MASK ((UINT64_C(1) << 56) - 1)

enum {
    RATE_CYCLES = 256, /* a rate is the ticks in this many cycles */
    TMA_CTC_BITS = 16,
    MTC_PAYLOAD_BITS = 8,
    /* The cycle counter wraps at 4096 under erratum SKL168. This leaves room for jitter. */
    SKL168_MIN_LOST_CYCLES = 3840,
    /* In longer MTC periods, one lost wrap is only noise. */
    SKL168_MAX_MTC_SHIFT = 9,
};

/* An MTC tells the CTC up to this many bits: its payload, and zeros below. */
static unsigned mtc_ctc_bits(const struct timer_options *options)
{
    return options->mtc_shift + (unsigned)MTC_PAYLOAD_BITS;
}

static uint32_t ctc_distance(const struct timer_options *options, uint32_t from, uint32_t to)
{
    return (to - from) % (UINT32_C(1) << mtc_ctc_bits(options));
}

static uint64_t ctc_to_ticks(const struct timer_options *options, uint32_t ctc)
{
    return (uint64_t)ctc * options->ticks_numerator / options->ticks_denominator;
}

static uint64_t cycles_to_ticks(const struct timer *timer, uint64_t cycles)
{
    return cycles * timer->rate / RATE_CYCLES;
}

static uint64_t ticks_to_cycles(const struct timer *timer, uint64_t ticks)
{
    return ticks * RATE_CYCLES / timer->rate;
}

/* Calibration: how long a cycle takes. */

static void set_rate(struct timer *timer, uint64_t ticks, uint64_t cycles)
{
    timer->rate = ticks * RATE_CYCLES / cycles;
}

static void restart_calibration(struct timer *timer, bool keep_rate)
{
    timer->calibration = (struct calibration){.source = CALIBRATION_NONE};
    if (!keep_rate)
        timer->rate = 0;
}

static void calibrate_by_cbr(struct timer *timer, uint8_t ratio, bool in_psb)
{
    /* PSB+ only repeats the ratio. Elsewhere, a CBR means that the frequency has changed. */
    if (!in_psb)
        restart_calibration(timer, false);
    if (ratio && timer->options.nominal_ratio)
        set_rate(timer, timer->options.nominal_ratio, ratio);
}

static void calibrate_by_tsc(struct timer *timer, uint64_t tsc, bool in_psb)
{
    struct calibration *calibration = &timer->calibration;

    /* MTCs are finer, so they take over once they come. */
    if (calibration->source == CALIBRATION_FROM_MTC)
        return;
    /* Outside PSB+, a TSC follows a pause in which cycles were not counted. */
    if (in_psb && calibration->source == CALIBRATION_FROM_TSC && calibration->cycles)
        set_rate(timer, (tsc - calibration->tsc) & TSC_MASK, calibration->cycles);
    *calibration = (struct calibration){.source = CALIBRATION_FROM_TSC, .tsc = tsc};
}

/*
 * Erratum SKL168 drops a CYC, or an MTC with its CYC, before a PSB. That shows as a missing MTC,
 * or as too few cycles for a `distance` of the CTC.
 */
static bool may_have_lost_cyc(const struct timer *timer, uint32_t distance)
{
    const struct timer_options *options = &timer->options;

    if (!options->loses_cyc_at_psb || !timer->calibration.psb_since_mtc)
        return false;
    if (distance > UINT32_C(1) << options->mtc_shift)
        return true;
    return timer->rate && options->mtc_shift <= SKL168_MAX_MTC_SHIFT &&
           cycles_to_ticks(timer, timer->calibration.cycles + SKL168_MIN_LOST_CYCLES) <
               ctc_to_ticks(options, distance);
}

static void calibrate_by_mtc(struct timer *timer, uint32_t ctc)
{
    struct calibration *calibration = &timer->calibration;

    if (calibration->source == CALIBRATION_FROM_MTC) {
        const uint32_t distance = ctc_distance(&timer->options, calibration->ctc, ctc);

        /* The next CYC will cover this MTC period too, so the count goes on. */
        if (!calibration->cycles) {
            calibration->psb_since_mtc = false;
            return;
        }
        if (!may_have_lost_cyc(timer, distance))
            set_rate(timer, ctc_to_ticks(&timer->options, distance), calibration->cycles);
    }
    *calibration = (struct calibration){.source = CALIBRATION_FROM_MTC, .ctc = ctc};
}

/* The time. */

static void set_time(struct timer *timer, uint64_t ticks)
{
    timer->now.ticks = timer->base = ticks;
}

/* An MTC or a TSC takes the place of what CYCs have estimated, or failed to. */
static void drop_cycle_estimate(struct timer *timer)
{
    timer->offset = 0;
    timer->now.lost_cyc = 0;
}

static void apply_tsc(struct timer *timer, uint64_t tsc, bool in_psb)
{
    calibrate_by_tsc(timer, tsc, in_psb);
    set_time(timer, tsc);
    drop_cycle_estimate(timer);
    timer->now.absolute = true;
    timer->now.lost_mtc = 0;
    timer->cycles_ctc = timer->ctc;
    timer->ctc_source = CTC_AWAITS_TMA;
}

/* MTCs count from an edge of the CTC, which lies before the TSC by the fast counter. */
static void apply_tma(struct timer *timer, uint16_t ctc, uint16_t fast_counter)
{
    if (timer->ctc_source != CTC_AWAITS_TMA)
        return;
    timer->base -= fast_counter;
    timer->offset += fast_counter;
    timer->cycles_ctc = timer->ctc = ctc;
    timer->ctc_source = CTC_FROM_TMA;
}

/* From the last TMA or MTC to an MTC, which may have more bits of the CTC than a TMA does. */
static uint64_t ticks_to_mtc(const struct timer *timer, uint32_t ctc)
{
    uint32_t distance = ctc_distance(&timer->options, timer->ctc, ctc);

    if (timer->ctc_source == CTC_FROM_TMA)
        distance %= UINT32_C(1) << TMA_CTC_BITS;
    return ctc_to_ticks(&timer->options, distance);
}

/*
 * After an MTC that came without a CYC, the next CYC reaches back to an earlier one. That needs an
 * earlier CTC with all the bits of this MTC's.
 */
static bool cycles_begin_at_mtc(const struct timer *timer)
{
    return timer->offset || timer->now.lost_cyc || timer->ctc_source == CTC_NONE ||
           (timer->ctc_source == CTC_FROM_TMA && mtc_ctc_bits(&timer->options) > TMA_CTC_BITS);
}

static void apply_mtc(struct timer *timer, uint8_t payload)
{
    const uint32_t ctc = (uint32_t)payload << timer->options.mtc_shift;

    if (!timer->options.ticks_numerator || !timer->options.ticks_denominator) {
        timer->now.lost_mtc++;
        return;
    }
    calibrate_by_mtc(timer, ctc);
    if (timer->ctc_source == CTC_AWAITS_TMA)
        return;
    if (timer->ctc_source != CTC_NONE)
        set_time(timer, timer->base + ticks_to_mtc(timer, ctc));
    if (cycles_begin_at_mtc(timer))
        timer->cycles_ctc = ctc;
    drop_cycle_estimate(timer);
    timer->ctc = ctc;
    timer->ctc_source = CTC_FROM_MTC;
}

/* MTCs that came without a CYC have already moved the time past some of the next CYC's cycles. */
static uint64_t cycles_after_base(const struct timer *timer, uint64_t cycles)
{
    if (timer->offset || timer->cycles_ctc == timer->ctc)
        return cycles;

    const uint32_t distance = ctc_distance(&timer->options, timer->cycles_ctc, timer->ctc);
    const uint64_t before_base = ticks_to_cycles(timer, ctc_to_ticks(&timer->options, distance));

    return cycles > before_base ? cycles - before_base : 0;
}

static void apply_cyc(struct timer *timer, uint64_t cycles)
{
    timer->calibration.cycles += cycles;
    if (!timer->rate) {
        timer->now.lost_cyc++;
        return;
    }
    timer->offset += cycles_to_ticks(timer, cycles_after_base(timer, cycles));
    timer->now.ticks = timer->base + timer->offset;
}

void timer_apply(struct timer *timer, const struct packet *packet, bool in_psb)
{
    switch (packet->kind) {
    case PACKET_TSC:
        apply_tsc(timer, packet->payload, in_psb);
        break;
    case PACKET_TMA:
        apply_tma(timer, (uint16_t)packet->payload, packet->detail);
        break;
    case PACKET_MTC:
        apply_mtc(timer, (uint8_t)packet->payload);
        break;
    case PACKET_CYC:
        apply_cyc(timer, packet->payload);
        break;
    case PACKET_CBR:
        timer->now.core_bus_ratio = (uint8_t)packet->payload;
        calibrate_by_cbr(timer, timer->now.core_bus_ratio, in_psb);
        break;
    case PACKET_OVF:
        restart_calibration(timer, timer->options.keep_calibration);
        break;
    case PACKET_PSB:
        timer->calibration.psb_since_mtc = true;
        break;
    default:
        break;
    }
}
