/*
 * The call-stack model. It rebuilds each thread's stack from the decoder's steps, and tells an
 * observer as frames come and go. A trace holds no stack pointer, so the model goes by return
 * addresses; Documentation/call-stacks.md has the rules. Every instruction runs under exactly one
 * frame, and every frame that is entered is left, so what an observer adds up equals what ran.
 */
#pragma once

#include "synth/stacks/call_stack.h"

struct session;

/* The session turns ticks into time. Without one, a tick is a nanosecond. */
struct call_model *call_model_new(struct code_map code, const struct session *session,
                                  struct call_observer observer);
void call_model_free(struct call_model *model);

/* The stack of the context's thread. */
struct call_stack *call_model_stack(struct call_model *model, const struct sample_context *context);
/*
 * Takes a thread's steps in order, any number at a time. Unless time is ignored, the observer hears
 * of a step only once a timing packet has come after it.
 */
void call_model_follow(struct call_stack *stack, const struct step *steps, size_t count);
/*
 * At a FORK record, which comes while the parent is inside the system call. A process starts with a
 * copy of its parent's stack, and a thread in the function that made it.
 */
void call_model_note_fork(struct call_model *model, const struct thread *thread,
                          const struct thread *child);
/* Empties the stack, for when some of the thread's steps are left out on purpose. */
void call_model_skip(struct call_stack *stack);
/* Leaves every frame of every thread. */
void call_model_finish(struct call_model *model);

/*
 * For an observer: the time of the last timing packet before the current step, in nanoseconds.
 * `script` prints that time and --time goes by it, whereas the stack's `now` is interpolated.
 */
uint64_t last_update_time(const struct call_stack *stack);
