/*
 * Inside the call-stack model: finding the frame that continues at an address, and dropping those
 * above it. This is the only way that a frame is dropped before it has returned. Each function
 * returns false, with nothing changed, if it finds none.
 */
#pragma once

#include "synth/stacks/frames.h"

/* The kernel restarts an interrupted system call by going back over its instruction. */
enum {
    SYSTEM_CALL_LENGTH = 2
};

/*
 * Goes by a return address, a setjmp call or a landing pad, on the thread's stack or on a suspended
 * one. `by_return` says that a RET went there.
 */
bool unwind_to_known_address(struct call_stack *stack, uint64_t target,
                             const struct code_region *region, bool by_return);
/*
 * A call leads only to a function's start, so control that reaches its middle belongs to a frame
 * that it already has. The first looks in the top chain of tail calls, and the second below it.
 */
bool unwind_to_tail_caller(struct call_stack *stack, const struct code_region *region);
bool unwind_to_caller(struct call_stack *stack, const struct code_region *region);

/* Tries each of the above, for an address that control has reached without a branch instruction. */
bool unwind_to_any(struct call_stack *stack, uint64_t target, const struct code_region *region);
