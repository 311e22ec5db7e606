/* Carries out the statements of a `recording` section, and writes the perf.data. */
#pragma once

#include "tests/scenario/program.h"
#include "tests/support/recording_builder.h"
#include "tests/support/trace_builder.h"

/* What was traced into one ring buffer. */
struct ring_trace {
    struct trace_builder packets;
    size_t sent;       /* bytes that a record already holds */
    uint64_t last_tsc; /* the highest in a packet */
};

struct recorder {
    struct build *build;
    struct recording_builder builder;
    /* Who runs where and when. With a machine_pid, records are the side band of that guest. */
    struct sample_fields now;
    int32_t vcpu_tid;                 /* the host's thread that runs that guest's CPU */
    VECTOR(struct ring_trace) traces; /* by ring */
};

/* One kind of statement. A list ends with a NULL name. */
struct action {
    const char *name;
    void (*run)(struct recorder *recorder, struct statement *statement);
};

extern const struct action setting_actions[], record_actions[], packet_actions[];

void record_section(struct build *build, struct section *section);

/* The trace of the current thread or CPU. */
struct ring_trace *current_trace(struct recorder *recorder);
/* What it has gained since it was last taken, or since the mark in `from=`. */
struct bytes take_trace(struct recorder *recorder, struct statement *statement);

/* The value of the next word, and that after `key=` or else the fallback. */
uint64_t need_value(const struct recorder *recorder, struct statement *statement);
uint64_t take_value(const struct recorder *recorder, struct statement *statement, const char *key,
                    uint64_t fallback);
/* `PID/TID`, or one number for both. */
struct thread_record parse_thread(const struct recorder *recorder,
                                  const struct statement *statement, const char *text);
