/* Turns steps into samples. Each kind of sample has its own file in synth/samples. */
#pragma once

#include "synth/samples/missing_files.h"
#include "synth/samples/step_span.h"
#include "synth/samples/thread_stack.h"
#include "synth/setup/trace_setup.h"
#include "synth/sink/batch_builder.h"

#define PEBS_COUNTER_LIMIT 64

/* What the samples of one CPU's or thread's trace share. */
struct stream {
    /* For a step with no address in a guest, and for one with; the second by the sample's mode. */
    const struct sample_context *context, *guest_context, *crossing_context;
    struct thread_stack *stack; /* may be NULL */
    uint64_t trace_number;
    struct counts total;
    struct counts at_branch, at_instruction, at_cycles; /* when each last gave its IPC */
    uint64_t period_start;
    uint64_t psb_offset; /* of the last PSB */
    uint16_t cbr;
    int32_t reported_cbr; /* -1 before the first */
    const struct event *pebs_counters[PEBS_COUNTER_LIMIT];
};

struct synth_input;

/* A kind of sample that the options ask for. */
struct sample_maker {
    void (*synthesize)(const struct synth_input *input);
    uint32_t steps;
    unsigned turn;
};

struct synthesizer {
    const struct itrace_options *itrace;
    const struct trace_setup *setup;
    const struct features *features;
    struct batch_builder *builder;
    struct thread_stacks stacks;
    struct missing_files missing_files;
    const struct event *events[SAMPLE_TRACE_ERROR]; /* by enum sample_kind */
    struct sample_maker makers[SAMPLE_TRACE_ERROR]; /* by turn */
    size_t maker_count;
    uint64_t kernel_start;
    uint64_t skipped;
    uint16_t branch_flags; /* of which a branch needs one to be a sample; 0 for no samples */
    bool want_ipc;
};

/* Adds the events of the samples to the recording. */
void synthesizer_init(struct synthesizer *synthesizer, struct recording *recording,
                      const struct trace_setup *setup, const struct session_options *options,
                      struct batch_builder *builder);
void synthesizer_free(struct synthesizer *synthesizer);

/* Takes steps for as long as they are of the commonest kinds, and returns how many. */
size_t synthesize_plain(struct synthesizer *synthesizer, struct stream *stream,
                        const struct step *steps, size_t count);
/* Takes all the steps or none. It does not read them, and leaves that to other threads. */
bool synthesize_run(struct synthesizer *synthesizer, struct stream *stream,
                    const struct step_span *span);
/* Takes any step but an error. */
void synthesize_step(struct synthesizer *synthesizer, struct stream *stream,
                     const struct step *step);
/* For a step that makes no samples, an error among them. */
void stream_account(struct stream *stream, const struct step *step);

/* For G and L: gives the ordinary sample that was added last what the trace knows of its thread. */
void synthesizer_enrich(struct synthesizer *synthesizer, struct sample *sample);
