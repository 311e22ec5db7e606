/* Captures a run for `diff`: reduces the decoder's steps to edges and counts (synth/diff/run.h). */
#pragma once

#include "synth/capture/scope_index.h"
#include "synth/order/session.h"
#include "synth/sink/selection.h"

struct capture;

/*
 * The run has its scope already. Its locations will refer to `functions`, and to the machine's
 * maps.
 */
struct capture *capture_new(struct traced_run *run, struct function_index *functions,
                            struct machine *machine, const struct selection *selection,
                            struct failure *failure);
void capture_free(struct capture *capture);

/* The session should deliver errors and PSBs. */
struct sink capture_sink(struct capture *capture);
/* Whether a selected thread started one of which there is no trace. */
bool capture_lacks_child(struct capture *capture);
/*
 * Completes the run. `recording_gap` is a gap that the steps cannot show, or GAP_NONE. After
 * GAP_UNRECORDED all steps still hold, after GAP_CUT_SHORT and GAP_LOST only the end of each thread
 * is unknown, and after any other no step can be trusted.
 */
bool capture_finish(struct capture *capture, enum gap_cause recording_gap, struct failure *failure);

/* What ran, for telling the user of a name that matched nothing. */
const struct scope_index *capture_scope_index(const struct capture *capture);
/* Whether a selected thread of that name ran; for NULL, of any. */
bool capture_has_thread(const struct capture *capture, const char *comm);
