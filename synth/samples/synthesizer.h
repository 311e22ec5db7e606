/* Turns steps into samples. Each kind of sample has its own file in synth/samples. */
#pragma once

#include "synth/samples/samples.h"
#include "synth/samples/step_span.h"

/* Adds the events of the samples to the recording. */
void synthesizer_init(struct synthesizer *synthesizer, struct recording *recording,
                      const struct trace_setup *setup, const struct session_options *options,
                      struct batch_builder *builder);
void synthesizer_free(struct synthesizer *synthesizer);

/* Takes steps for as long as they are of the commonest kinds, and returns how many. */
size_t synthesize_plain(struct synthesizer *synthesizer, struct stream *stream,
                        const struct step *steps, size_t count);
/* Takes all the steps or none. It leaves the reading of them to the sink, where it can. */
bool synthesize_run(struct synthesizer *synthesizer, struct stream *stream,
                    const struct step_span *span);
/* Takes any step but an error. */
void synthesize_step(struct synthesizer *synthesizer, struct stream *stream,
                     const struct step *step);
/* For a step that makes no samples, an error among them. */
void stream_account(struct stream *stream, const struct step *step);

/* For --itrace=G and L: gives the ordinary sample that was added last its call chain and last
 * branches. */
void synthesizer_add_stacks(struct synthesizer *synthesizer, struct sample *sample);
