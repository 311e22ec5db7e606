/* The sched:sched_switch tracepoint, through which perf followed threads before SWITCH records. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/bytes.h"
#include "output/text/text.h"

#define SCHED_SWITCH_ID 300

/* Another tracepoint: "system:name", and the contents of its file `format` in tracefs. */
struct tracepoint_format {
    const char *name, *format;
};

/* The tracing data of a recording that has sched_switch and these others, built in `storage`. */
struct bytes tracing_data_with(struct text *storage, const struct tracepoint_format *others,
                               size_t count, const char *printk_formats);
/* The same with no others. */
struct bytes sched_switch_description(struct text *storage);
/* The raw data of a sample. */
struct bytes sched_switch_payload(struct arena *arena, int32_t previous_tid, int32_t next_tid);
