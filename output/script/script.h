/* The output of `script`: selects samples, formats them and writes them to a descriptor. */
#pragma once

#include "output/script/options.h"
#include "synth/order/session.h"

struct selection;
struct script_output;

/* All of it is the caller's, and outlives the output. */
struct script_setup {
    const struct script_options *options;
    const struct itrace_options *itrace;
    const struct recording *recording;
    const struct selection *selection; /* may be NULL */
    struct worker_pool *workers;       /* may be NULL */
    int descriptor;
    bool more_shards_follow; /* then the last words of a filter are not this shard's */
};

/* Sets what the output needs of the session: IPC, side band and call depths. */
void script_prepare_session(const struct script_options *options, struct session_options *session);

/* Fails if the fields do not suit the recording's events, or if a filter does not load. */
struct script_output *script_output_new(const struct script_setup *setup, struct failure *failure);
/* The sink leaves SIGPIPE to the caller, and may reorder or change the samples of a batch. */
struct sink script_output_sink(struct script_output *output);
/* After the session: whether samples were to be selected, and none was. */
bool script_output_selected_nothing(const struct script_output *output);
/* Writes what is left and frees the output. A closed pipe is no failure. */
bool script_output_finish(struct script_output *output, struct failure *failure);
