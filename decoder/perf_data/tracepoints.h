/* The formats of tracepoints, which perf copies from tracefs into a recording's tracing data. */
#pragma once

#include "decoder/perf_data/event.h"

/* Names the tracepoint events that have no name, and finds `next_pid` in sched_switch. */
void tracepoints_describe(struct event_list *events, struct bytes tracing_data);
