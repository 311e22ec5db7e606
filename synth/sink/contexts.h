/* Makes the contexts of samples, and reuses each for as long as it holds. */
#pragma once

#include "decoder/base/table.h"
#include "decoder/files/spill_arena.h"
#include "decoder/process/machine.h"
#include "synth/sink/sample.h"

/* As a sample or an error gives them. */
struct identity {
    int32_t pid, tid, cpu;
    int32_t machine_pid, vcpu;
};

struct contexts {
    struct machine *host;
    struct table latest; /* by thread and CPU */
    struct spill_arena memory;
};

void contexts_free(struct contexts *contexts);

/*
 * With the thread that perf would resolve a sample of this mode to, which is made if need be. NULL
 * for a sample of a guest that nothing describes, which perf drops.
 */
const struct sample_context *contexts_resolve(struct contexts *contexts, struct identity identity,
                                              uint8_t cpumode);
const struct sample_context *contexts_of_thread(struct contexts *contexts, struct identity identity,
                                                struct thread *thread);
const struct sample_context *contexts_without_stack(struct contexts *contexts,
                                                    const struct sample_context *context);
/* The guest that perf takes process `pid` to run, or NULL. */
struct machine *guest_of_process(struct machine *host, int32_t pid);
