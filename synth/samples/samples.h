/* What the synthesizers of all kinds of sample share: their state, and ways to add a sample. */
#pragma once

#include "synth/samples/missing_files.h"
#include "synth/samples/sample_type.h"
#include "synth/samples/thread_stack.h"
#include "synth/setup/trace_setup.h"
#include "synth/sink/batch_builder.h"

#define PEBS_COUNTER_LIMIT 64

/* What the samples of one CPU's or thread's trace share. */
struct stream {
    const struct sample_context *context;          /* for a sample in the host */
    const struct sample_context *guest_context;    /* for one in a guest */
    const struct sample_context *crossing_context; /* for one that enters it, and its errors */
    struct thread_stack *stack;                    /* may be NULL */
    uint64_t trace_number;
    struct counts total;
    struct counts at_branch, at_instruction, at_cycles; /* when each last gave its IPC */
    uint64_t period_start; /* the count of instructions at the last instruction sample */
    uint64_t psb_offset;   /* of the last PSB */
    uint16_t cbr;          /* the payload of the last CBR packet */
    int32_t reported_cbr;  /* -1 before the first */
    const struct event *pebs_counters[PEBS_COUNTER_LIMIT]; /* the event of each counter */
};

/* A kind of sample that the options ask for. */
struct sample_maker {
    void (*synthesize)(const struct synth_input *input);
    uint32_t steps; /* as in struct sample_type */
    unsigned rank;  /* as in kinds.def */
};

struct synthesizer {
    const struct itrace_options *itrace;
    const struct trace_setup *setup;
    const struct features *features;
    struct batch_builder *builder;
    struct thread_stacks stacks;
    struct missing_files missing_files;
    const struct event *events[SAMPLE_TRACE_ERROR]; /* by enum sample_kind */
    struct sample_maker makers[SAMPLE_TRACE_ERROR]; /* by rank */
    size_t maker_count;
    uint64_t kernel_start;
    uint64_t skipped;      /* samples, for --itrace=sN */
    uint16_t branch_flags; /* of which a branch needs one to be a sample; 0 for no samples */
    bool want_ipc;
};

/* One step, about to become samples. */
struct synth_input {
    struct synthesizer *synthesizer;
    struct stream *stream;
    const struct step *step;
};

/* Takes every step, since a branch adds to the thread stack even where it makes no sample. */
void synthesize_branch(const struct synth_input *input);

/* Samples from runs of the commonest steps. Each returns how many it took, which may be none. */
size_t synthesize_plain_branches(struct synthesizer *synthesizer, struct stream *stream,
                                 const struct step *steps, size_t count);
size_t synthesize_plain_instructions(struct synthesizer *synthesizer, struct stream *stream,
                                     const struct step *steps, size_t count);

/* Whether a step makes one instruction sample, with nothing attached. */
static inline bool instruction_samples_are_bare(const struct itrace_options *itrace)
{
    return itrace->instructions && !itrace->cycles && !itrace->quick && !itrace->callchain &&
           !itrace->last_branch;
}

static inline uint64_t step_nanoseconds(const struct synthesizer *synthesizer, uint64_t ticks)
{
    return scale_ticks(&synthesizer->setup->time_scale, ticks);
}

static inline struct sample_template host_template(const struct synthesizer *synthesizer,
                                                   const struct stream *stream,
                                                   enum sample_kind kind)
{
    return (struct sample_template){stream->context, synthesizer->events[kind],
                                    synthesizer->setup->time_scale, synthesizer->kernel_start,
                                    (uint8_t)kind};
}

/* Counts one sample against sN, and says whether it is among the first N. */
bool skip_sample(struct synthesizer *synthesizer);

/* Fills in the step's addresses, time and flags. False if it is of an unknown guest. */
bool describe_step(const struct synth_input *input, enum sample_kind kind, struct sample *sample);
/* Adds that sample. NULL if there is none, or it is not selected. */
struct sample *add_bare_sample(const struct synth_input *input, enum sample_kind kind);
/* The same with a call chain and last branches, if they are wanted. */
struct sample *add_sample(const struct synth_input *input, enum sample_kind kind);
/* The same with a binary payload, for an event that may have no address. */
struct sample *add_payload_sample(const struct synth_input *input, enum sample_kind kind,
                                  const void *payload, size_t size);

/* The counts since `baseline`, which moves on, if the step pins down any cycles; else zeros. */
static inline struct counts take_ipc(const struct synthesizer *synthesizer, const struct step *step,
                                     struct counts now, struct counts *baseline)
{
    struct counts ipc = {now.instructions - baseline->instructions, now.cycles - baseline->cycles};

    if (!step_gives_ipc(step, ipc.cycles, synthesizer->itrace->approximate_ipc))
        return (struct counts){0};
    *baseline = now;
    return ipc;
}

static inline void attach_ipc(const struct synthesizer *synthesizer, struct sample *sample,
                              struct counts ipc)
{
    if (synthesizer->want_ipc)
        sample->ipc = ipc;
}

uint64_t pebs_data_source(const struct features *features, const struct event *event,
                          const struct pebs_record *record);
