/*
 * A worker does not know which thread runs after a context switch, since that side band is still
 * to be read. But a trace of the kernel has a PIP packet for each change of page tables, so the
 * worker guesses the code that last ran with the same CR3. Any thread may call these.
 */
#pragma once

#include "decoder/base/table.h"
#include "synth/parallel/thread_code.h"

#include <pthread.h>

/* Zero it, and initialize the lock. */
struct code_by_cr3 {
    pthread_mutex_t lock;
    struct table table; /* of user maps; the kernel's are the same for every process */
};

void code_by_cr3_free(struct code_by_cr3 *known);
void code_by_cr3_note(struct code_by_cr3 *known, uint64_t cr3, const struct thread_code *code);
/* Leaves `code` as it is if nothing has run with that CR3. */
void code_by_cr3_guess(struct code_by_cr3 *known, uint64_t cr3, struct thread_code *code);
