/*
 * Time from timing packets, in ticks of the TSC, without looking ahead. TSC packets set it, MTC
 * packets move it to an edge of the CTC, and CYC packets fill in between at a rate that
 * is calibrated from what has gone by. The result is libipt's; decoder/time/clock.h gives perf's.
 */
#pragma once

#include "decoder/packet/packet.h"

struct timer_options {
    uint32_t ticks_numerator, ticks_denominator; /* TSC:CTC; 0 if unknown */
    uint8_t mtc_shift;     /* an MTC is due every 2^shift CTC ticks; at most 15 */
    uint8_t nominal_ratio; /* the core:bus ratio at which a cycle takes a tick; 0 if unknown */
    bool keep_calibration; /* over an overflow */
    bool loses_cyc_at_psb; /* erratum SKL168 */
};

struct query_time {
    uint64_t ticks;
    /* Packets that could not be used since time was last set: `ticks` is that much too early. */
    uint32_t lost_mtc, lost_cyc;
    uint8_t core_bus_ratio; /* 0 until a CBR is seen */
    bool absolute;          /* a TSC has been seen; until then, ticks count from the start */
};

/* The packet that last placed time against the CTC. */
enum ctc_source {
    CTC_NONE,
    CTC_AWAITS_TMA, /* a TSC has set the time, and only its TMA can say where the CTC stood */
    CTC_FROM_TMA,
    CTC_FROM_MTC,
};

enum calibration_source {
    CALIBRATION_NONE,
    CALIBRATION_FROM_TSC,
    CALIBRATION_FROM_MTC,
};

/* The cycles since a packet of known time. The next such packet tells how long they took. */
struct calibration {
    uint64_t cycles;
    uint64_t tsc; /* of that packet, if it is a TSC */
    uint32_t ctc; /* or if it is an MTC */
    enum calibration_source source;
    bool psb_since_mtc;
};

/* A zeroed one, with its options set, is at the start of a trace. */
struct timer {
    struct timer_options options;
    struct query_time now;

    /* The rest is private. */
    uint64_t base;       /* the time of the last TSC or edge of the CTC */
    uint64_t offset;     /* the ticks known to have passed since */
    uint64_t rate;       /* the ticks in 256 cycles; 0 if unknown */
    uint32_t ctc;        /* at the last TMA or MTC */
    uint32_t cycles_ctc; /* where the cycles of the next CYC are taken to have begun */
    enum ctc_source ctc_source;
    struct calibration calibration;
};

/* Takes every packet of the trace in turn. */
void timer_apply(struct timer *timer, const struct packet *packet, bool in_psb);
