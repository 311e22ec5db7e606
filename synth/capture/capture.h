/* Fills a run from the decoder's steps. */
#pragma once

#include "synth/capture/scope_index.h"
#include "synth/order/session.h"
#include "synth/sink/selection.h"

struct capture;

/* The run has its scope. Its places refer to those of `functions`, and to their mappings. */
struct capture *capture_new(struct traced_run *run, struct function_index *functions,
                            struct machine *machine, const struct selection *selection,
                            struct failure *failure);
void capture_free(struct capture *capture);

/* The session should deliver errors and PSBs. */
struct sink capture_sink(struct capture *capture);
/* Whether a selected thread started one of which there is no trace. */
bool capture_lacks_child(struct capture *capture);
/*
 * Completes the run. `recording_gap` is what the steps cannot show of the recording, or GAP_NONE.
 * GAP_UNRECORDED casts no doubt on the steps, GAP_CUT_SHORT and GAP_LOST on where each thread ends,
 * and any other on all of its steps.
 */
bool capture_finish(struct capture *capture, enum gap_cause recording_gap, struct failure *failure);

/* What ran, for telling the user of a name that matched nothing. */
const struct scope_index *capture_scope_index(const struct capture *capture);
/* Whether a selected thread of that name ran; for NULL, of any. */
bool capture_has_thread(const struct capture *capture, const char *comm);
