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

/* Every draft starts with these; one with SWITCHES_TRACEPOINT gets one more when it is written. */
enum {
    DRAFT_TRACE_EVENT,
    DRAFT_TRACKING_EVENT,
    DRAFT_FIRST_OWN_EVENT,
};

struct draft_event {
    const char *name;
    struct perf_event_attr attr; /* the sample type gains what every event of the draft has */
};

/* A ring buffer: that of a CPU, of a thread, or of a guest's virtual CPU. */
struct draft_ring {
    int32_t cpu, tid;
    int32_t machine_pid, vcpu;
};

struct draft_record {
    struct record record;
    size_t event, ring;
};

struct draft {
    uint64_t config;
    bool kernel;   /* traced too */
    bool untimed;  /* records carry no time */
    bool no_trace; /* an ordinary recording, with only the tracking event and the test's own */
    bool old_info; /* AUXTRACE_INFO ends where that of Linux 4.2 does */
    /* Clock, mode, switches and filter. The masks are filled in. */
    struct auxtrace_info_record info;
    struct features features;
    struct writer_options format;
    VECTOR(struct draft_event) events;
    VECTOR(struct tracepoint_format) tracepoints;
    const char *printk_formats; /* may be NULL */
    VECTOR(struct draft_ring) rings;
    struct table ring_numbers; /* from a ring to its index */
    VECTOR(struct draft_record) records;
    struct arena arena; /* for what the records point to */
};

/* Per-thread, user space, branches and TSC; a tick of the TSC is a nanosecond. */
void draft_init(struct draft *draft);
void draft_free(struct draft *draft);

/* The index of the ring that takes what this thread does on this CPU. Adds it if it is new. */
size_t draft_ring(struct draft *draft, int32_t cpu, int32_t tid);
/* Likewise, for the side band of a guest. */
size_t draft_guest_ring(struct draft *draft, struct draft_ring ring);

/*
 * Appends a record of the tracking event, or of the trace event for the types that come from it.
 * The ring follows from `sample`. The result may be changed until the next record is added.
 */
struct draft_record *draft_add(struct draft *draft, const struct record *record);
/* Appends a copy of some trace, in an AUXTRACE record. */
void draft_add_trace(struct draft *draft, size_t ring, struct bytes trace, uint64_t offset,
                     uint64_t reference);
/* Appends what the draft's source of switches has to say when a CPU goes from `from` to `to`. */
void draft_add_switch_out(struct draft *draft, struct sample_fields from, struct thread_record to);
void draft_add_switch_in(struct draft *draft, struct sample_fields to, struct thread_record from);

uint64_t draft_event_id(size_t event, size_t ring);
uint64_t draft_nanoseconds(const struct draft *draft, uint64_t tsc);
void draft_write(const struct draft *draft, const char *folder, const char *path);
