/* The trace unit of one CPU: turns what the CPU does into packets, with a random processor's
 * habits. */
#pragma once

#include "tests/random/dice.h"
#include "tests/random/plan.h"
#include "tests/support/recording_builder.h"
#include "tests/support/trace_builder.h"

#define RETURN_STACK_DEPTH 64

struct tracer_clock {
    uint64_t tsc, remainder; /* the remainder is in ticks times the core:bus ratio */
    uint64_t last_mtc;       /* the count of whole MTC periods */
    uint64_t cycles;         /* since the last CYC */
    uint64_t instructions;   /* since the last TSC */
    uint64_t skew;           /* how many ticks the CTC is ahead */
    unsigned ratio;
};

struct tracer {
    const struct plan *plan;
    const struct recording_builder *builder;
    struct dice dice;
    struct trace_builder trace;
    struct tracer_clock clock;
    /* What the CPU is doing; the owner sets these. */
    uint64_t ip, cr3;
    bool is_32_bit, in_guest, interrupts_on, in_transaction;
    bool enabled; /* branches are traced */
    bool muted;   /* every packet is lost */
    /* What has not been sent yet. */
    struct packet tnt;
    VECTOR(uint64_t) deferred_targets;
    uint64_t announced_mode, announced_space;
    VECTOR(uint64_t) returns;
    size_t psb_interval, last_psb;
};

void tracer_init(struct tracer *tracer, const struct plan *plan,
                 const struct recording_builder *builder, uint64_t stream, uint64_t tsc);
void tracer_free(struct tracer *tracer);

/* Time passes, with the MTC packets that fall in it. */
void tracer_spend(struct tracer *tracer, uint64_t cycles);
/* The clocks stop, and resume at a later TSC, which is sent. */
void tracer_sleep_until(struct tracer *tracer, uint64_t tsc);
void tracer_change_ratio(struct tracer *tracer);

/* Sends the TNT bits that wait, and then a packet. */
void tracer_flush(struct tracer *tracer);
void tracer_send(struct tracer *tracer, struct packet packet);
/* A FUP for the current instruction. */
void tracer_send_ip(struct tracer *tracer);
/* A MODE.Exec, if the mode is not the one last sent. Says whether it was needed. */
bool tracer_send_mode(struct tracer *tracer);
void tracer_send_address_space(struct tracer *tracer);
void tracer_send_psb(struct tracer *tracer);
bool tracer_psb_is_due(const struct tracer *tracer);

/* These send nothing while branches are not traced. */
void tracer_conditional(struct tracer *tracer, bool taken);
void tracer_call(struct tracer *tracer, uint64_t return_address);
void tracer_indirect(struct tracer *tracer, uint64_t target);
/* `leaves` says that the target is not traced. */
void tracer_return(struct tracer *tracer, uint64_t target, bool leaves);
/* `target` is 0 when it is suppressed. */
void tracer_disable(struct tracer *tracer, uint64_t target);
/* At the current instruction. */
void tracer_enable(struct tracer *tracer);

/* Packets are lost from tracer_mute() on, until one of the other two. */
void tracer_mute(struct tracer *tracer);
void tracer_end_overflow(struct tracer *tracer);
void tracer_restart(struct tracer *tracer);
