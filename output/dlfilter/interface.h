/*
 * The binary interface of perf's dlfilters, as perf-dlfilter(1) documents it. Members were only
 * ever added at the end, and each struct carries its size, so older filters work with it too.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* struct perf_dlfilter_sample */
struct filter_sample {
    uint32_t size;
    uint16_t instruction_latency, pipeline_cycles;
    uint64_t ip;
    int32_t pid, tid;
    uint64_t time, addr, id, stream_id, period, weight, transaction;
    uint64_t ipc_instructions, ipc_cycles;
    int32_t cpu;
    uint32_t flags;
    uint64_t data_source, physical_address, data_page_size, code_page_size, cgroup;
    uint8_t cpumode, addr_has_symbol;
    uint16_t misc;
    uint32_t raw_size;
    const void *raw;
    uint64_t last_branch_count;
    const void *last_branches;
    uint64_t callchain_count;
    const uint64_t *callchain;
    const char *event_name;
    int32_t machine_pid, vcpu;
};

/* struct perf_dlfilter_al */
struct filter_location {
    uint32_t size;
    uint32_t symbol_offset;
    const char *symbol;
    uint64_t offset, symbol_start, symbol_end;
    const char *file;
    uint8_t binding, is_64_bit, is_kernel;
    uint32_t build_id_size;
    const uint8_t *build_id;
    uint8_t unselected; /* this and `comm`: only from resolve_ip() */
    const char *comm;
    void *private_data;
};

/* A filter has a variable of this type named perf_dlfilter_fns, which is filled in for it. */
struct filter_callbacks {
    const struct filter_location *(*resolve_ip)(void *ctx);
    const struct filter_location *(*resolve_addr)(void *ctx);
    char **(*arguments)(void *ctx, int *count);
    int32_t (*resolve_address)(void *ctx, uint64_t address, struct filter_location *location);
    const uint8_t *(*instruction)(void *ctx, uint32_t *length);
    const char *(*source_line)(void *ctx, uint32_t *line);
    const struct perf_event_attr *(*attr)(void *ctx);
    int32_t (*object_code)(void *ctx, uint64_t address, void *buffer, uint32_t size);
    void (*release_location)(void *ctx, struct filter_location *location);
};

/* What a filter may define. Each returns a negative number on an error. */
typedef int filter_start(void **data, void *ctx);
typedef int filter_stop(void *data, void *ctx);
/* filter_event() and filter_event_early(). They return 0 to keep a sample, and 1 to drop it. */
typedef int filter_event_function(void *data, const struct filter_sample *sample, void *ctx);
