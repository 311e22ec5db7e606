/* The command line of `pttool script`. */
#pragma once

#include "cmd/cli/client.h"
#include "output/fields/options.h"

/* The --show-*-events options. */
struct shown_records {
    bool tasks, mmaps, switches, losses, namespaces, cgroups, rounds, bpf, text_pokes;
};

struct script_request {
    struct client client;
    struct script_options output;
    VECTOR(char *) dlfilter_arguments;
    unsigned shard, shard_count; /* the shard counts from 0 */
    bool header, header_only, full_header, dump;
    bool relative_time, delta_time, json, stable, full_source_paths;
    struct shown_records shows;
};

/* The tables of the options that are `script`'s alone. They fill a struct script_request. */
extern const struct option_spec script_sample_specs[], script_format_specs[], script_record_specs[],
    script_perf_specs[];

/* Checks the options against each other, and completes `output` and the handle's. */
bool script_request_finish(struct script_request *request, struct failure *failure);
void script_request_free(struct script_request *request);
