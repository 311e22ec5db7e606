/* Writes a session's records and samples as a perf.data in which samples replace the trace. */
#pragma once

#include "decoder/input/recording.h"
#include "synth/order/session.h"

#include <stdio.h>

struct injection_options {
    bool pipe;
    bool strip;            /* leave out the recorded samples and the context switches */
    bool branch_stack;     /* mark the file as one that holds last branches */
    bool invents_mappings; /* write MMAP records, since a raw trace has none */
};

struct injection;

/* The stream is the caller's. `name` is for messages. The session must deliver side band. */
struct injection *injection_new(const struct recording *recording, FILE *stream, const char *name,
                                const struct injection_options *options);
struct sink injection_sink(struct injection *injection);
/* Completes the file and frees the injection. */
bool injection_finish(struct injection *injection, struct failure *failure);
