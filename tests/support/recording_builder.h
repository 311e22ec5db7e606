/*
 * A recording that a test puts together in memory, in any order, and then writes as the perf.data
 * that `perf record -e intel_pt//` would have left: events, ids, AUXTRACE_INFO and features follow
 * from a few settings.
 */
#pragma once

#include "decoder/perf_data/pt_config.h"
#include "decoder/perf_data/writer.h"
#include "tests/support/sched_switch.h"

enum switch_source {
    SWITCHES_NONE,
    SWITCHES_TRACEPOINT,
    SWITCHES_PER_TASK,
    SWITCHES_CPU_WIDE,
};

/* Every recording starts with these; one with SWITCHES_TRACEPOINT gets one more when it is written.
 */
enum {
    BUILDER_TRACE_EVENT,
    BUILDER_TRACKING_EVENT,
    BUILDER_FIRST_OWN_EVENT,
};

struct builder_event {
    const char *name;
    struct perf_event_attr attr; /* the sample type gains what every event of the recording has */
};

/* A ring buffer: that of a CPU, of a thread, or of a guest's virtual CPU. */
struct builder_ring {
    int32_t cpu, tid;
    int32_t machine_pid, vcpu;
};

struct builder_record {
    struct record record;
    size_t event, ring;
};

struct recording_builder {
    uint64_t config;
    bool kernel;   /* traced too */
    bool untimed;  /* records carry no time */
    bool no_trace; /* an ordinary recording, with only the tracking event and the test's own */
    bool old_info; /* AUXTRACE_INFO ends where that of Linux 4.2 does */
    /* Clock, mode, switches and filter. The masks are filled in. */
    struct auxtrace_info_record info;
    struct features features;
    struct writer_options format;
    VECTOR(struct builder_event) events;
    VECTOR(struct tracepoint_format) tracepoints;
    const char *printk_formats; /* may be NULL */
    VECTOR(struct builder_ring) rings;
    struct table ring_numbers; /* from a ring to its index */
    VECTOR(struct builder_record) records;
    struct arena arena; /* for what the records point to */
};

/* Per-thread, user space, branches and TSC; a tick of the TSC is a nanosecond. */
void builder_init(struct recording_builder *builder);
void builder_free(struct recording_builder *builder);

/* The index of the ring that takes what this thread does on this CPU. Adds it if it is new. */
size_t builder_ring(struct recording_builder *builder, int32_t cpu, int32_t tid);
/* Likewise, for the side band of a guest. */
size_t builder_guest_ring(struct recording_builder *builder, struct builder_ring ring);

/*
 * Appends a record of the tracking event, or of the trace event for the types that come from it.
 * The ring follows from `sample`. The result may be changed until the next record is added.
 */
struct builder_record *builder_add(struct recording_builder *builder, const struct record *record);
/* Appends a copy of some trace, in an AUXTRACE record. */
void builder_add_trace(struct recording_builder *builder, size_t ring, struct bytes trace,
                       uint64_t offset, uint64_t reference);
/* Appends what the recording's source of switches has to say when a CPU goes from `from` to `to`.
 */
void builder_add_switch_out(struct recording_builder *builder, struct sample_fields from,
                            struct thread_record to);
void builder_add_switch_in(struct recording_builder *builder, struct sample_fields to,
                           struct thread_record from);

uint64_t builder_event_id(size_t event, size_t ring);
uint64_t builder_nanoseconds(const struct recording_builder *builder, uint64_t tsc);
void builder_write(const struct recording_builder *builder, const char *folder, const char *path);
