/*
 * Inside the call-stack model: finding the frame that goes on at an address. This is the only way
 * that a frame is dropped before it has returned. Each function changes nothing if it finds none.
 */
#pragma once

#include "synth/stacks/frames.h"

/* A system call that a signal interrupts starts again, this far before its end. */
enum {
    SYSTEM_CALL_LENGTH = 2
};

/*
 * By a return address, a setjmp or a landing pad, on the thread's stack or on a suspended one.
 * `by_return` says that a RET went there.
 */
bool unwind_to_known_address(struct call_model *model, struct call_stack *stack, uint64_t target,
                             const struct code_region *region, bool by_return);
/*
 * A call leads only to a function's start. So control that reaches its middle belongs to a frame
 * that it already has: among the top frame and those that tail-called it, or else further out.
 */
bool unwind_to_tail_caller(struct call_model *model, struct call_stack *stack,
                           const struct code_region *region);
bool unwind_to_caller(struct call_model *model, struct call_stack *stack,
                      const struct code_region *region);
