/*
 * Reads a queue's trace from PSB to PSB without its code, which is far quicker than decoding it. It
 * makes sure that the trace is plain: that it has no packet whose effect could outlast a PSB+, and
 * that its time never steps back.
 */
#pragma once

#include "decoder/flow/decoder.h"
#include "decoder/input/recording.h"

struct scanned_psb {
    struct trace_position position;
    uint64_t offset; /* in the whole trace */
    uint64_t ticks;
    /* Of its FUP. 0 unless it restates all that earlier packets said, and no gap precedes it. */
    uint64_t ip;
};

/* Set the three pointers and zero the rest. */
struct psb_scan {
    const struct recording *recording;
    const struct trace *trace;
    const struct clock_settings *settings;

    struct trace_position next;
    size_t released; /* bytes of the current buffer */
    struct clock clock;
    uint64_t latest; /* of all times so far */
    bool after_psb;  /* one has come since the last gap */
};

enum psb_scan_result {
    SCAN_PSB,
    SCAN_END,
    SCAN_NOT_PLAIN,
};

/* Reads up to the end of the next PSB+. */
enum psb_scan_result psb_scan_next(struct psb_scan *scan, struct scanned_psb *psb);
