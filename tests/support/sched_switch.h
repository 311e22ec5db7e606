/* The sched:sched_switch tracepoint, through which perf followed threads before SWITCH records. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/bytes.h"
#include "output/text/text.h"

#define SCHED_SWITCH_ID 300

/* The tracing data of a recording that has this one tracepoint, built in `storage`. */
struct bytes sched_switch_description(struct text *storage);
/* The raw data of a sample. */
struct bytes sched_switch_payload(struct arena *arena, int32_t previous_tid, int32_t next_tid);
