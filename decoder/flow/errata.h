/*
 * How this decoder works around the faults in decoder/errata, beyond those that perf handles.
 * Private to decoder/flow, which calls them only when `settings->errata` is not zero.
 */
#pragma once

#include "decoder/flow/state_machine.h"

/*
 * For the packet just read, before the cursor passes it. A packet that should not be there becomes
 * a PAD, and one that stands in for another becomes that.
 */
void errata_fix_packet(struct flow *flow);

/* Checks what a packet state has just done, against the code and the packets ahead. */
enum outcome errata_fix_outcome(struct flow *flow, enum packet_state packet_state,
                                enum outcome outcome);
