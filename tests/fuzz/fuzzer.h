/* What libFuzzer calls with each input. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input of the packet fuzzer: these settings, then the trace. */
struct packet_fuzz_settings {
    uint16_t errata, ticks_numerator;
    uint8_t ticks_denominator, mtc_shift, nominal_ratio;
    uint8_t buffer_size; /* of the pieces that the trace is fed in */
};
