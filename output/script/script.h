/* The output of `script`: selects samples, formats them and writes them to a descriptor. */
#pragma once

#include "output/script/setup.h"
#include "synth/order/session.h"

struct script_output;

/* Sets what the output needs of the session: IPC, side band and call depths. */
void script_prepare_session(const struct script_options *options, struct session_options *session);

/* Whether a line can depend on the samples before it. */
bool script_carries_state(const struct script_options *options);

/* Fails if the fields do not suit the recording's events, or if a dlfilter does not load. */
struct script_output *script_output_new(const struct script_setup *setup, struct failure *failure);
/* The sink leaves SIGPIPE to the caller, and may reorder or change the samples of a batch. */
struct sink script_output_sink(struct script_output *output);
/* After the session: whether samples were to be selected, and none was. */
bool script_output_selected_nothing(const struct script_output *output);
/* Writes what is left and frees the output. A closed pipe is no failure. */
bool script_output_finish(struct script_output *output, struct failure *failure);
