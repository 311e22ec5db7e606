/*
 * The binary interface of perf's dlfilters, as perf-dlfilter(1) documents it. Members were only
 * ever added at the end, and each struct carries its size, so older filters work with it too.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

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

/* A filter has one of these, named perf_dlfilter_fns, for its host to fill. */
struct filter_callbacks {
    const struct filter_location *(*resolve_ip)(void *host);
    const struct filter_location *(*resolve_addr)(void *host);
    char **(*arguments)(void *host, int *count);
    int32_t (*resolve_address)(void *host, uint64_t address, struct filter_location *location);
    const uint8_t *(*instruction)(void *host, uint32_t *length);
    const char *(*source_line)(void *host, uint32_t *line);
    const struct perf_event_attr *(*attr)(void *host);
    int32_t (*object_code)(void *host, uint64_t address, void *buffer, uint32_t size);
    void (*release_location)(void *host, struct filter_location *location);
};

/* What a filter may define. Each returns a negative number on an error. */
typedef int filter_start(void **data, void *host);
typedef int filter_stop(void *data, void *host);
/* Returns 0 to keep the sample and 1 to drop it. */
typedef int filter_question(void *data, const struct filter_sample *sample, void *host);
