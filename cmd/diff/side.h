/* One side of `diff`: a baseline that is read, or a recording that is decoded, into a run. */
#pragma once

#include "cmd/cli/client.h"
#include "decoder/base/worker_pool.h"
#include "synth/diff/run.h"

struct diff_side {
    struct task task; /* decodes the recording, and sets `decoded` or `failure` */
    struct client client;
    bool hides_progress;
    struct traced_run run;
    bool decoded;
    struct failure failure;

    int held_descriptor; /* keeps a named pipe open between the look at it and the reading */
    struct function_index *functions;
    struct capture *capture;
};

/*
 * Takes the client over, with the input that it names. A baseline is read at once. For a recording,
 * the caller gives the run its scope and then runs the task. The side must be freed in either case.
 */
bool diff_side_open(struct diff_side *side, struct client client, struct failure *failure);
void diff_side_free(struct diff_side *side);
