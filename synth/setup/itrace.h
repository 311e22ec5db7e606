/* What to synthesize from the trace: perf's --itrace option, parsed. */
#pragma once

#include "decoder/base/failure.h"

#include <stdint.h>

enum period_unit {
    PERIOD_INSTRUCTIONS,
    PERIOD_TICKS,
    PERIOD_NANOSECONDS,
};

/* The bit of a letter in `e+x`, `e-x`, `d+x` or `d-x`. */
#define ITRACE_FLAG(letter) (1U << ((letter) - 'a'))

struct itrace_options {
    bool given;    /* the user chose; otherwise these are the defaults of `perf script` */
    bool disabled; /* --no-itrace */
    bool instructions, cycles;          /* i and y */
    bool branches, calls, returns;      /* b, c and r */
    bool transactions, ptwrites, power; /* x, w and p */
    bool pebs, interrupts, errors, log; /* o, I, e and d */
    bool callchain, add_callchain;      /* g and G */
    bool last_branch, add_last_branch;  /* l and L */
    bool call_depth;                    /* keep perf's call stack, for the callindent field */
    bool approximate_ipc;               /* A */
    bool timeless;                      /* Z */
    bool use_timestamp;                 /* T */
    unsigned quick;                     /* how many q */
    unsigned callchain_size, last_branch_size;
    uint64_t period;
    enum period_unit period_unit;
    uint64_t skip; /* sN: how many samples to leave out at the start */
    uint32_t error_plus, error_minus, log_plus, log_minus; /* see ITRACE_FLAG */
};

/* What `perf script` synthesizes without --itrace. */
struct itrace_options itrace_defaults(void);
/* Applies one --itrace option. `text` is NULL when the option has no value. */
bool itrace_parse(struct itrace_options *options, const char *text, struct failure *failure);
