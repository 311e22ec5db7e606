/* Reads the payloads of synthesized events, which may come from a file and so be of any size. */
#pragma once

#include "synth/samples/payload.h"
#include "synth/samples/sample_type.h"

/* Those that perf has its own way to print. */
union any_payload {
    struct ptwrite_payload ptwrite;
    struct cbr_payload cbr;
    struct event_payload event;
    struct interrupt_flag_payload flag;
};

/* False if the config is unknown or the payload is too short for it. */
bool read_payload(uint64_t config, struct bytes payload, union any_payload *any);
/* One EVD of a SYNTH_EVENT payload that read_payload() took. False past the last. */
bool read_evd(struct bytes payload, size_t index, struct event_data_payload *data);

/* The names of CFE and EVD types; NULL for those that have none. */
const char *cfe_type_name(unsigned type);
const char *evd_type_name(uint64_t type);
