/*
 * The log of --itrace=d: each packet, each step, and the reason for each error. It goes to the file
 * intel_pt.log, or with d+o among the samples. With d+e, only what led up to an error is kept.
 */
#pragma once

#include "decoder/flow/decoder.h"
#include "synth/setup/itrace.h"
#include "synth/sink/batch_builder.h"
#include "synth/sink/contexts.h"

struct decode_log;

struct decode_log *decode_log_new(const struct itrace_options *itrace,
                                  struct batch_builder *builder, struct contexts *contexts,
                                  struct failure *failure);
/* Frees the log. */
bool decode_log_close(struct decode_log *log, struct failure *failure);

const struct flow_observer *decode_log_observer(struct decode_log *log);
/* Says whose trace the lines after this are about. */
void decode_log_queue(struct decode_log *log, uint32_t queue, struct identity identity);
void decode_log_step(struct decode_log *log, const struct step *step);
