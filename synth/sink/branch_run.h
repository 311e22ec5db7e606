/* Branches that have yet to become samples, for a sink that drops most of them at once. */
#pragma once

#include "decoder/base/hints.h"
#include "synth/sink/sample.h"

struct branch_run {
    struct sample_mould mould;
    const struct step *next, *end;
    struct counts total, at_last_ipc;
    uint16_t wanted; /* a branch needs one of these flags */
    bool approximate_ipc;
};

static inline bool is_plain_branch(const struct step *step)
{
    return (step->kinds & ~(uint32_t)STEP_EXACT_CYCLES) == STEP_BRANCH && step->instruction &&
           step->flags;
}

/* The counts since `baseline`, which moves on, if the step pins down any cycles; else zeros. */
static inline struct counts ipc_since(struct counts *baseline, struct counts now,
                                      const struct step *step, bool approximate)
{
    struct counts ipc = {now.instructions - baseline->instructions, now.cycles - baseline->cycles};

    if (!ipc.cycles || !(step->kinds & STEP_EXACT_CYCLES || approximate))
        return (struct counts){0};
    *baseline = now;
    return ipc;
}

/* NULL at the end, and at a step that is not just one such sample. */
ALWAYS_INLINE const struct step *branch_run_take(struct branch_run *run, struct counts *ipc)
{
    const struct step *step = run->next;

    if (UNLIKELY(step == run->end || !is_plain_branch(step) || !(step->flags & run->wanted)))
        return NULL;
    __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
    run->next++;
    run->total.instructions += step->instructions;
    run->total.cycles += step->cycles;
    *ipc = ipc_since(&run->at_last_ipc, run->total, step, run->approximate_ipc);
    return step;
}

/* Adds the next sample to a batch that has room. False if there is none. */
static inline bool branch_run_cast(struct branch_run *run, struct sample_batch *batch)
{
    struct counts ipc;
    const struct step *step = branch_run_take(run, &ipc);

    if (!step)
        return false;
    cast_sample(&batch->samples[batch->count], &run->mould, step, 0);
    batch->samples[batch->count++].ipc = ipc;
    return true;
}
