/*
 * Time from timing packets, in ticks of the TSC, without looking ahead. TSC packets set it, MTC
 * packets move it to an edge of the crystal clock, and CYC packets fill in between at a rate that
 * is calibrated from what has gone by. The result is libipt's; decoder/packet/clock.h gives perf's.
 */
#pragma once

#include "decoder/packet/packet.h"

struct timer_options {
    uint32_t ticks_numerator, ticks_denominator; /* ticks for each crystal period; 0 if unknown */
    uint8_t mtc_shift;     /* an MTC is due every 2^shift crystal periods; at most 15 */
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

enum crystal_knowledge {
    CRYSTAL_UNSEEN,
    CRYSTAL_AWAITS_TMA, /* after a TSC, an MTC cannot be placed until the TMA comes */
    CRYSTAL_LOW_BITS,   /* the TMA gave fewer bits than MTCs need */
    CRYSTAL_KNOWN,
};

/* Cycles counted since some reading of a clock. */
struct cycle_span {
    uint64_t start, cycles;
    bool open;
};

struct calibration {
    uint64_t rate; /* ticks for 256 cycles; 0 if unknown */
    struct cycle_span since_tsc, since_mtc;
    bool crossed_psb; /* since the last MTC */
};

/* A zeroed one, with its options set, is at the start of a trace. */
struct timer {
    struct timer_options options;
    struct query_time now;
    uint64_t anchor, past_anchor; /* the last TSC or crystal edge, and what cycles have added */
    enum crystal_knowledge knowledge;
    uint32_t crystal;
    uint32_t crystal_of_cycles; /* where the next CYC began to count */
    struct calibration calibration;
};

/* Takes every packet of the trace in turn. */
void timer_apply(struct timer *timer, const struct packet *packet, bool in_psb);
