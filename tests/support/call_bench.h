/* The call-stack model over made-up code, to be fed hand-made steps. */
#pragma once

#include "synth/stacks/call_model.h"

/* Function 'a' lies at A, 'b' at B, and so on. */
enum {
    SIZE = 0x100,
    A = 0x1000,
    B = A + SIZE,
    C = B + SIZE,
    D = C + SIZE,
    E = D + SIZE,
    FUNCTION_COUNT = 12,
    CALL = BRANCH_CALL,
    RETURN = BRANCH_RETURN,
    JUMP = 0,
    INTERRUPT = BRANCH_CALL | BRANCH_ASYNC | BRANCH_INTERRUPT,
    SYSTEM_CALL = BRANCH_CALL | BRANCH_SYSCALL,
    IRET = BRANCH_RETURN | BRANCH_INTERRUPT,
    BEGIN = BRANCH_TRACE_BEGIN,
    END = BRANCH_TRACE_END,
};

struct bench {
    struct function functions[UNTRACED_CAUSES + FUNCTION_COUNT];
    struct sample_context context;
    struct call_model *model;
    uint64_t ticks;
};

/* The caller frees the model. The names of the untraced causes are S, I, U and W. */
void bench_start(struct bench *bench, struct call_observer observer);
/* An indirect branch of one instruction and three cycles, ten ticks after the last. */
struct step bench_branch(struct bench *bench, unsigned flags, uint64_t from, uint64_t to);
void bench_follow(struct bench *bench, const struct step *steps, size_t count);
/* Steps that no program would take, on three threads. Returns their instructions. */
uint64_t bench_follow_nonsense(struct bench *bench, uint64_t seed);
/* The same observer, for which the model puts every step to its general rules. */
struct call_observer without_shortcuts(struct call_observer observer);
