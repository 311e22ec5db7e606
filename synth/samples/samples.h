/* The synthesizer of each kind of sample, and what they share. Private to synth. */
#pragma once

#include "synth/synthesizer.h"

/* One step, about to become samples. */
struct occasion {
    struct synthesizer *synthesizer;
    struct stream *stream;
    const struct step *step;
};

/* Each adds the samples of its kind that the step holds and the options ask for. */
void synthesize_pebs(const struct occasion *occasion);
void synthesize_event_trace(const struct occasion *occasion);
void synthesize_psb(const struct occasion *occasion);
void synthesize_cbr(const struct occasion *occasion);
void synthesize_power(const struct occasion *occasion);
void synthesize_instructions(const struct occasion *occasion);
void synthesize_cycles(const struct occasion *occasion);
void synthesize_transaction(const struct occasion *occasion);
void synthesize_ptwrite(const struct occasion *occasion);
void synthesize_branch(const struct occasion *occasion);

/* The same for runs of the commonest steps. Each returns how many it took, which may be none. */
size_t synthesize_plain_branches(struct synthesizer *synthesizer, struct stream *stream,
                                 const struct step *steps, size_t count);
size_t synthesize_plain_instructions(struct synthesizer *synthesizer, struct stream *stream,
                                     const struct step *steps, size_t count);

static inline uint64_t step_nanoseconds(const struct synthesizer *synthesizer, uint64_t ticks)
{
    const struct trace_setup *setup = synthesizer->setup;

    return setup->timing.timed ? timebase_nanoseconds(&setup->timebase, ticks) : 0;
}

static inline uint8_t host_cpumode(uint64_t ip, uint64_t kernel_start)
{
    return ip >= kernel_start ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* The sample of a step that has no address in a guest, less its event and kind. */
static inline struct sample host_sample(const struct synthesizer *synthesizer,
                                        const struct stream *stream, const struct step *step)
{
    return (struct sample){
        .context = stream->context,
        .instruction = step->instruction,
        .time = step_nanoseconds(synthesizer, step->ticks),
        .ip = step->from,
        .addr = step->to,
        .period = 1,
        .depth = history_depth(stream->history),
        .flags = step->flags,
        .cpumode = host_cpumode(step->from ? step->from : step->to, synthesizer->kernel_start),
    };
}

/* Counts one sample against sN, and says whether it is among the first N. */
bool skip_sample(struct synthesizer *synthesizer);

/* Adds a sample with the step's addresses, time and flags. NULL if it is of an unknown guest. */
struct sample *add_bare_sample(const struct occasion *occasion, enum sample_kind kind);
/* The same with a call chain and last branches, if they are wanted. */
struct sample *add_sample(const struct occasion *occasion, enum sample_kind kind);
/* The same with a binary payload, for an event that may have no address. */
struct sample *add_payload_sample(const struct occasion *occasion, enum sample_kind kind,
                                  const void *payload, size_t size);

/* The counts since `baseline`, which moves on, if the step pins down any cycles; else zeros. */
struct counts take_ipc(const struct occasion *occasion, struct counts *baseline);
/* For the sample that was added last. */
void attach_ipc(struct synthesizer *synthesizer, struct counts ipc);

uint64_t pebs_data_source(const struct features *features, const struct event *event,
                          const struct pebs_record *record);
