/* Reads the payloads of synthesized events, which may come from a file and so be of any size. */
#pragma once

#include "decoder/base/bytes.h"
#include "synth/payload.h"

#include <stdbool.h>

union any_payload {
    struct ptwrite_payload ptwrite;
    struct power_payload power;
    struct execution_stop_payload stop;
    struct cbr_payload cbr;
    struct psb_payload psb;
    struct event_payload event;
    struct interrupt_flag_payload flag;
};

/* The fields of a power packet. Only those of its own kind mean anything. */
struct power_state {
    unsigned hints, extensions;                      /* MWAIT */
    unsigned by_hardware, state, substate;           /* PWRE */
    unsigned deepest_state, last_state, wake_reason; /* PWRX */
};

/* False if the config is unknown or the payload is too short for it. */
bool read_payload(uint64_t config, struct bytes payload, union any_payload *any);
/* One EVD of a SYNTH_EVENT payload that read_payload() took. False past the last. */
bool read_event_data(struct bytes payload, size_t index, struct event_data_payload *data);
struct power_state power_state_of(uint64_t packet);

/* The names of CFE and EVD types; NULL for those that have none. */
const char *trace_event_name(unsigned type);
const char *event_data_name(uint64_t type);
