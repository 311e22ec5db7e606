#include "decoder/query/timer.h"

enum {
    RATE_SHIFT = 8,
    TSC_BITS = 56,
    MTC_BITS = 8,
    TMA_BITS = 16,
    /* The counter behind CYC wraps at 4096 where SKL168 applies; this leaves room for jitter. */
    NEARLY_A_WRAP_OF_CYCLES = 3840,
    /* With MTCs further apart than 2^this, one lost wrap is lost in the noise. */
    LAST_SHIFT_THAT_SHOWS_A_WRAP = 9,
};

static uint64_t modulo_bits(uint64_t value, unsigned bits)
{
    return value & ((UINT64_C(1) << bits) - 1);
}

/* Of a distance between two readings, MTCs show only this much. */
static uint64_t mtc_distance(const struct timer_options *options, uint64_t from, uint64_t to)
{
    return modulo_bits(to - from, options->mtc_shift + MTC_BITS);
}

static uint64_t crystal_ticks(const struct timer_options *options, uint64_t periods)
{
    return periods * options->ticks_numerator / options->ticks_denominator;
}

static struct cycle_span span_from(uint64_t start)
{
    return (struct cycle_span){.start = start, .open = true};
}

/* Outside PSB+, a TSC follows a pause in which no cycles were counted. MTCs are finer, too. */
static void calibrate_by_tsc(struct calibration *calibration, uint64_t tsc, bool in_psb)
{
    struct cycle_span span = calibration->since_tsc;

    if (in_psb && span.open && span.cycles && !calibration->since_mtc.open)
        calibration->rate = (modulo_bits(tsc - span.start, TSC_BITS) << RATE_SHIFT) / span.cycles;
    calibration->since_tsc = span_from(tsc);
}

/* Whether SKL168 has taken an MTC, or as many cycles as one CYC holds, out of this span. */
static bool span_lost_packets(const struct timer *timer, uint64_t periods, uint64_t cycles)
{
    const struct timer_options *options = &timer->options;
    uint64_t rate = timer->calibration.rate;

    if (periods > UINT64_C(1) << options->mtc_shift)
        return true;
    return rate && options->mtc_shift <= LAST_SHIFT_THAT_SHOWS_A_WRAP &&
           (cycles + NEARLY_A_WRAP_OF_CYCLES) * rate >> RATE_SHIFT <
               crystal_ticks(options, periods);
}

static void calibrate_by_mtc(struct timer *timer, uint32_t crystal)
{
    struct calibration *calibration = &timer->calibration;
    struct cycle_span span = calibration->since_mtc;
    uint64_t periods = mtc_distance(&timer->options, span.start, crystal);
    bool suspect = calibration->crossed_psb && timer->options.loses_cyc_at_psb;

    calibration->crossed_psb = false;
    /* The next CYC will cover this period too, so the span goes on. */
    if (span.open && span.cycles == 0)
        return;
    calibration->since_mtc = span_from(crystal);
    if (span.open && !(suspect && span_lost_packets(timer, periods, span.cycles)))
        calibration->rate = (crystal_ticks(&timer->options, periods) << RATE_SHIFT) / span.cycles;
}

static void apply_tsc(struct timer *timer, uint64_t tsc)
{
    timer->now = (struct query_time){
        .ticks = tsc, .core_bus_ratio = timer->now.core_bus_ratio, .absolute = true};
    timer->anchor = tsc;
    timer->past_anchor = 0;
    timer->knowledge = CRYSTAL_AWAITS_TMA;
    timer->crystal_of_cycles = timer->crystal;
}

/* A TMA says which crystal edge came last before the TSC, and how many ticks before. */
static void apply_tma(struct timer *timer, const struct packet *tma)
{
    if (timer->knowledge != CRYSTAL_AWAITS_TMA)
        return;
    timer->anchor -= tma->detail;
    timer->past_anchor += tma->detail;
    timer->crystal = timer->crystal_of_cycles = (uint32_t)tma->payload;
    timer->knowledge =
        timer->options.mtc_shift + MTC_BITS > TMA_BITS ? CRYSTAL_LOW_BITS : CRYSTAL_KNOWN;
}

static void apply_mtc(struct timer *timer, uint32_t crystal)
{
    enum crystal_knowledge before = timer->knowledge;
    uint64_t periods = mtc_distance(&timer->options, timer->crystal, crystal);

    if (before == CRYSTAL_AWAITS_TMA)
        return;
    if (before == CRYSTAL_LOW_BITS)
        periods = modulo_bits(periods, TMA_BITS);
    if (before != CRYSTAL_KNOWN || timer->past_anchor || timer->now.lost_cyc)
        timer->crystal_of_cycles = crystal;
    timer->crystal = crystal;
    timer->knowledge = CRYSTAL_KNOWN;
    timer->past_anchor = 0;
    timer->now.lost_cyc = 0;
    if (before != CRYSTAL_UNSEEN) {
        timer->anchor += crystal_ticks(&timer->options, periods);
        timer->now.ticks = timer->anchor;
    }
}

static void apply_cyc(struct timer *timer, uint64_t cycles)
{
    uint64_t rate = timer->calibration.rate;
    uint64_t periods = mtc_distance(&timer->options, timer->crystal_of_cycles, timer->crystal);

    timer->calibration.since_tsc.cycles += cycles;
    timer->calibration.since_mtc.cycles += cycles;
    if (rate == 0) {
        timer->now.lost_cyc++;
        return;
    }
    /* MTCs that came without a CYC have already accounted for some of these cycles. */
    if (timer->past_anchor == 0 && periods) {
        uint64_t accounted = (crystal_ticks(&timer->options, periods) << RATE_SHIFT) / rate;

        cycles -= cycles < accounted ? cycles : accounted;
    }
    timer->past_anchor += cycles * rate >> RATE_SHIFT;
    timer->now.ticks = timer->anchor + timer->past_anchor;
}

static void apply_cbr(struct timer *timer, uint8_t ratio, bool in_psb)
{
    timer->now.core_bus_ratio = ratio;
    /* Outside PSB+ the frequency has changed, and what was measured no longer holds. */
    if (!in_psb)
        timer->calibration = (struct calibration){0};
    if (ratio && timer->options.nominal_ratio)
        timer->calibration.rate = ((uint64_t)timer->options.nominal_ratio << RATE_SHIFT) / ratio;
}

void timer_apply(struct timer *timer, const struct packet *packet, bool in_psb)
{
    const struct timer_options *options = &timer->options;

    switch (packet->kind) {
    case PACKET_TSC:
        calibrate_by_tsc(&timer->calibration, packet->payload, in_psb);
        apply_tsc(timer, packet->payload);
        break;
    case PACKET_TMA:
        apply_tma(timer, packet);
        break;
    case PACKET_MTC:
        if (options->ticks_numerator == 0 || options->ticks_denominator == 0) {
            timer->now.lost_mtc++;
            break;
        }
        calibrate_by_mtc(timer, (uint32_t)packet->payload << options->mtc_shift);
        apply_mtc(timer, (uint32_t)packet->payload << options->mtc_shift);
        break;
    case PACKET_CYC:
        apply_cyc(timer, packet->payload);
        break;
    case PACKET_CBR:
        apply_cbr(timer, (uint8_t)packet->payload, in_psb);
        break;
    case PACKET_PSB:
        timer->calibration.crossed_psb = true;
        break;
    case PACKET_OVF:
        timer->calibration =
            (struct calibration){.rate = options->keep_calibration ? timer->calibration.rate : 0};
        break;
    default:
        break;
    }
}
