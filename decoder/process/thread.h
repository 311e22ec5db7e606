/* Tells one listener what the side band says of threads, in step with the trace. */
#pragma once

#include <stdint.h>

struct machine;
struct thread;

struct thread_watcher {
    void *self;
    /* Not for the threads that were running when the recording began. */
    void (*started)(void *self, const struct thread *parent, const struct thread *child);
    void (*scheduled)(void *self, int32_t cpu, const struct thread *thread);
};

/* For the host and all its guests. The listener must last as long as records are applied. */
void machine_watch_threads(struct machine *machine, struct thread_watcher watcher);
void machine_note_scheduled(struct machine *machine, int32_t cpu, const struct thread *thread);
