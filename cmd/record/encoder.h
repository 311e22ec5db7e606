/*
 * The trace unit of one emulated thread: turns branches and passing time into the packets that a
 * processor would write when it traces user space only.
 */
#pragma once

#include "decoder/base/vector.h"
#include "decoder/flow/x86.h"
#include "decoder/packet/packet.h"

/* The modelled processor. Its core runs at the frequency of its TSC. */
enum {
    MODEL_BUS_RATIO = 20, /* of 100 MHz */
    MODEL_CYCLES_PER_CRYSTAL = 100,
    MODEL_MTC_PERIOD = 3, /* an MTC for every 2^3 ticks of the crystal */
    RETURN_STACK_DEPTH = 64,
};

struct encoder_options {
    enum x86_mode mode;
    bool cycle_accurate;
};

/* Zero it, and set the options. */
struct encoder {
    struct encoder_options options;
    VECTOR(uint8_t) packets; /* its owner may empty this between calls */
    bool enabled;
    uint64_t now, next_mtc, last_cyc;
    uint64_t last_ip;
    int64_t bytes_until_psb;
    struct {
        uint64_t outcomes, first_at;
        uint16_t count;
    } tnt;
    struct {
        uint64_t addresses[RETURN_STACK_DEPTH];
        unsigned top, count;
    } returns;
};

/* Tracing starts at an address, ends by a branch into the kernel, or is cut before an address. */
void encoder_enable(struct encoder *encoder, uint64_t ip);
void encoder_disable(struct encoder *encoder);
void encoder_interrupt(struct encoder *encoder, uint64_t ip);

/* The rare halves of the two functions after them. */
void encoder_put_mtcs(struct encoder *encoder);
void encoder_flush_tnt(struct encoder *encoder);

/* Time passes, whether or not tracing is enabled. */
static inline void encoder_advance(struct encoder *encoder, uint64_t cycles)
{
    encoder->now += cycles;
    if (encoder->now >= encoder->next_mtc)
        encoder_put_mtcs(encoder);
}

static inline void encoder_conditional(struct encoder *encoder, bool taken)
{
    if (encoder->tnt.count++ == 0)
        encoder->tnt.first_at = encoder->now;
    encoder->tnt.outcomes = encoder->tnt.outcomes << 1 | taken;
    if (encoder->tnt.count == SHORT_TNT_CAPACITY)
        encoder_flush_tnt(encoder);
}

void encoder_indirect(struct encoder *encoder, uint64_t target);
/* For every near call, beside encoder_indirect() if it is indirect. */
void encoder_call(struct encoder *encoder, uint64_t return_address);
void encoder_return(struct encoder *encoder, uint64_t target);
void encoder_far_branch(struct encoder *encoder, uint64_t target);

/* Writes a PSB+ for the instruction that is about to run. */
void encoder_synchronize(struct encoder *encoder, uint64_t ip);

static inline bool encoder_wants_psb(const struct encoder *encoder)
{
    return encoder->bytes_until_psb <= 0;
}
