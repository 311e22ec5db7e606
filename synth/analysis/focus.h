/* What a profile adds for one function: the latency of its calls, its callers and its callees. */
#pragma once

#include "synth/analysis/distribution.h"
#include "synth/stacks/call_stack.h"

struct function_index;
struct profile;

struct slow_call {
    int32_t tid;
    uint64_t first,
        last; /* nanoseconds that hold the call, by our times and by those of `script` */
    struct cost cost;
    const struct function *caller; /* NULL if unknown */
};

enum {
    SLOW_CALL_COUNT = 10
};

/* The calls of the functions of one name. Only those that the trace holds whole are measured. */
struct function_detail {
    const char *name;
    const struct function_index *functions;
    struct distribution nanoseconds, instructions;
    struct slow_call slowest[SLOW_CALL_COUNT]; /* slowest first */
    size_t slowest_count;
};

bool detail_names(const struct function_detail *detail, const struct function *function);
/* Gathers the whole profile, which has a focus. */
struct call_observer detail_observer(struct profile *profile);
