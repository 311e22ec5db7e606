/* The events of a recording: what was counted or traced, and so how its records are laid out. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/table.h"
#include "decoder/base/vector.h"

#include <linux/perf_event.h>
#include <stdbool.h>

#define EVENT_LIMIT 16384
#define EVENT_ID_LIMIT (1U << 20)

/* In attr.branch_sample_type; newer than some systems' headers. */
#define BRANCH_SAMPLE_COUNTERS (1U << 19)

/* Keeps its address for as long as its list lives, and so does every name that it has had. */
struct event {
    struct perf_event_attr attr; /* zero past the size that was recorded */
    uint64_t config3;            /* newer than some systems' perf_event_attr */
    const char *name;            /* as perf prints it, such as "intel_pt//u" or "branches:u" */
    VECTOR(uint64_t) ids;
    uint32_t index; /* in the list */
    bool synthesized;
    bool named;               /* by the recording; otherwise the name comes from the attributes */
    const char *trace_format; /* of a tracepoint, as in tracefs; or NULL */
    /* Of sched:sched_switch: where `next_pid` lies in a sample's raw data. 0 when unknown. */
    uint32_t next_pid_offset;
};

/* One opening of an event, on one CPU or thread. The other fields come from an ID_INDEX record. */
struct event_id {
    uint64_t id;
    const struct event *event;
    int32_t index;             /* of the ring buffer, which is that of the AUX queue */
    int32_t cpu, tid;          /* -1 for any */
    int32_t machine_pid, vcpu; /* 0 and -1 on the host */
};

/* A zeroed list is empty. */
struct event_list {
    VECTOR(struct event *) events;
    struct table ids;     /* to struct event_id */
    VECTOR(char *) names; /* and trace formats */
    /* From the tracing data: the strings that tracepoints refer to by address, or NULL. */
    const char *printk_formats;
    uint8_t kernel_long_size;
};

/* A NULL name is derived from the attributes. */
struct event *event_list_add(struct event_list *list, const struct perf_event_attr *attr,
                             const char *name);
void event_list_add_id(struct event_list *list, struct event *event, uint64_t id);
void event_list_rename(struct event_list *list, struct event *event, const char *name);
/* NULL when no event has the id. */
struct event_id *event_list_find_id(const struct event_list *list, uint64_t id);
void event_list_free(struct event_list *list);

/* What perf calls an event that has no recorded name. The caller frees it. */
char *event_default_name(const struct perf_event_attr *attr);
