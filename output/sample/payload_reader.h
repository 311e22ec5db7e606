/*
 * Reads the payloads of synthesized samples: power events, PTWRITE and Event Trace. A payload may
 * come from an injected file, so its size is checked.
 */
#pragma once

#include "synth/samples/payload.h"
#include "synth/samples/sample_type.h"

/* The payloads that perf does not print as a plain list of members. */
union any_payload {
    struct ptwrite_payload ptwrite;
    struct cbr_payload cbr;
    struct event_payload event;
    struct interrupt_flag_payload flag;
};

/* False if the config is unknown or the payload is too short for it. */
bool read_payload(uint64_t config, struct bytes payload, union any_payload *any);
/* Reads an EVD of a SYNTH_EVENT payload that read_payload() accepted. False past the last. */
bool read_evd(struct bytes payload, size_t index, struct event_data_payload *data);

/* Intel's names for the Type field of a CFE or EVD packet; NULL for a reserved type. */
const char *cfe_type_name(unsigned type);
const char *evd_type_name(uint64_t type);
