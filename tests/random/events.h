/* Groups of packets that a CPU may send between two instructions, whatever they are. */
#pragma once

#include "tests/random/tracer.h"

/* The PEBS events of a recording, which are counted by the counters of the same numbers. */
#define PEBS_EVENT_COUNT 2

void add_pebs_events(struct recording_builder *builder, struct dice *dice);

void send_pebs_record(struct tracer *tracer);
void send_ptwrite(struct tracer *tracer);
/* The CPU enters a sleep state and wakes. */
void send_power_events(struct tracer *tracer);
/* A CFE, perhaps with EVDs. Unless it belongs to an interrupt that follows, it has its own FUP. */
void send_control_flow_event(struct tracer *tracer, bool before_interrupt);
