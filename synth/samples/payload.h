/*
 * The binary payloads of synthesized PT events, as perf stores them in PERF_SAMPLE_RAW. Injected
 * files and filters see these bytes, so the layouts are fixed. A payload follows a 32-bit size,
 * which leaves its 64-bit members unaligned: the structs are packed, and read with memcpy.
 */
#pragma once

#include <stdint.h>

/* The attr.type of the events below. */
#define SYNTH_EVENT_TYPE 0x80000000U

/*
 * Their attr.config, which injected files keep. perf counts its kinds up from 0, so a kind that it
 * lacks takes a number from 0x10000 up.
 */
enum synth_config {
    SYNTH_PTWRITE,
    SYNTH_MWAIT,
    SYNTH_POWER_ENTRY,
    SYNTH_EXECUTION_STOP,
    SYNTH_POWER_EXIT,
    SYNTH_CBR,
    SYNTH_PSB,
    SYNTH_EVENT,
    SYNTH_INTERRUPT_FLAG,
};

struct __attribute__((packed)) ptwrite_payload {
    uint32_t has_ip; /* 0 or 1 */
    uint64_t value;
};

/* Of MWAIT, PWRE and PWRX: the packet's bytes after its opcode. */
struct __attribute__((packed)) power_payload {
    uint32_t reserved;
    uint64_t packet;
};

struct execution_stop_payload {
    uint32_t has_ip; /* 0 or 1 */
};

struct cbr_payload {
    uint8_t ratio, reserved_low, max_non_turbo_ratio, reserved_high;
    uint32_t kilohertz;
    uint32_t reserved;
};

struct __attribute__((packed)) psb_payload {
    uint32_t reserved;
    uint64_t offset; /* in the trace */
};

#define EVENT_TYPE_MASK 0x1f
#define EVENT_HAS_IP 0x80

/* A CFE packet. `data_count` of struct event_data_payload follow it. */
struct event_payload {
    uint8_t type; /* with EVENT_HAS_IP */
    uint8_t vector;
    uint16_t data_count;
};

/* An EVD packet. */
struct event_data_payload {
    uint64_t type, value;
};

#define INTERRUPT_FLAG_SET 0x1
#define INTERRUPT_FLAG_VIA_BRANCH 0x2

struct __attribute__((packed)) interrupt_flag_payload {
    uint32_t flags;
    uint64_t branch_target; /* with INTERRUPT_FLAG_VIA_BRANCH */
};
