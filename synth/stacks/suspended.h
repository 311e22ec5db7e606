/*
 * Inside the call-stack model: the stacks of coroutines that are not running, found by an address
 * at which they can go on. Any thread of a process may resume one.
 */
#pragma once

#include "decoder/base/table.h"
#include "synth/stacks/call_stack.h"

#include <sys/queue.h>

enum {
    /* Past this, the oldest stack is forgotten. Its callers are discovered as it returns. */
    SUSPENDED_FRAME_LIMIT = 2 * CALL_STACK_DEPTH_LIMIT,
    EMPTY_RETURN_HASH = 1, /* the `return_hash` of a top frame */
};

/* An address at which a suspended stack may go on: a return address, or that of a setjmp call. */
struct resume_point {
    struct resume_point *next, *previous; /* a ring of those with one key, newest first */
    uint64_t owner, address;              /* the key */
    struct suspended_stack *stack;
    size_t kept; /* how many of its frames stay if it goes on here */
};

/* Its frames and points are in the same allocation. */
struct suspended_stack {
    TAILQ_ENTRY(suspended_stack) by_age;
    struct resume_point *points;
    size_t point_count, count;
    enum stack_origin origin;
    struct frame frames[];
};

struct suspended_stacks {
    TAILQ_HEAD(suspended_queue, suspended_stack) by_age;
    struct table points;
    size_t frame_count;
};

void suspended_init(struct suspended_stacks *all);
void suspended_free(struct suspended_stacks *all);

/* The caller fills in the frames. */
struct suspended_stack *suspended_new(size_t count, enum stack_origin origin);
void suspended_add(struct suspended_stacks *all, struct suspended_stack *stack,
                   const struct call_stack *thread);
/* Gives each frame its `return_hash`, of the returns that must come before its own. */
void hash_return_addresses(struct frame *frames, size_t count);
/*
 * Finds a stack that can go on at the address, or NULL. It prefers one with the same `return_hash`,
 * and then the newest, since a coroutine mostly yields to the one that resumed it.
 */
const struct resume_point *suspended_find(const struct suspended_stacks *all,
                                          const struct call_stack *thread, uint64_t address,
                                          uint64_t return_hash);
/* The stack is then the caller's to free. */
void suspended_remove(struct suspended_stacks *all, struct suspended_stack *stack);
