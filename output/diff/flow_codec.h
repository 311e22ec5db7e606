/*
 * The edges of all threads, as a baseline stores them. A name, a location or an edge is spelled out
 * where it first appears, and is a number from then on.
 */
#pragma once

#include "output/diff/base64.h"
#include "synth/diff/run.h"

/* False if the run is past a limit of baselines. */
bool flow_encode(struct traced_run *run, struct base64_writer *writer);
/*
 * The run has its threads and their step counts. Returns the limit that the flow passes, in words,
 * or NULL. Damage is left in the reader.
 */
const char *flow_decode(struct traced_run *run, struct base64_reader *reader);
