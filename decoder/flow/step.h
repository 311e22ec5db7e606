/* The flow decoder's output: one neutral record for each thing that happened. */
#pragma once

#include <stdint.h>

/* The values are perf's, which filters see. */
enum branch_flag {
    BRANCH_TAKEN = 1 << 0,
    BRANCH_CALL = 1 << 1,
    BRANCH_RETURN = 1 << 2,
    BRANCH_CONDITIONAL = 1 << 3,
    BRANCH_SYSCALL = 1 << 4,
    BRANCH_ASYNC = 1 << 5,
    BRANCH_INTERRUPT = 1 << 6,
    BRANCH_TX_ABORT = 1 << 7,
    BRANCH_TRACE_BEGIN = 1 << 8,
    BRANCH_TRACE_END = 1 << 9,
    BRANCH_IN_TX = 1 << 10,
    BRANCH_VMENTRY = 1 << 11,
    BRANCH_VMEXIT = 1 << 12,
    BRANCH_INTERRUPTS_OFF = 1 << 13,
    BRANCH_INTERRUPTS_TOGGLED = 1 << 14,
};

/* One step can be several of these at once. */
enum step_kind {
    STEP_BRANCH = 1 << 0,
    STEP_INSTRUCTION = 1 << 1, /* a sampling period ended here */
    STEP_TRANSACTION = 1 << 2,
    STEP_PTWRITE = 1 << 3,
    STEP_MWAIT = 1 << 4,
    STEP_POWER_ENTRY = 1 << 5,
    STEP_EXECUTION_STOP = 1 << 6,
    STEP_POWER_EXIT = 1 << 7,
    STEP_CBR = 1 << 8,
    STEP_PSB = 1 << 9,
    STEP_PEBS = 1 << 10,
    STEP_EVENT = 1 << 11, /* CFE, with its EVD packets */
    STEP_INTERRUPT_FLAG = 1 << 12,
    STEP_ERROR = 1 << 13,
    STEP_EXACT_CYCLES = 1 << 14, /* the cycle count belongs to this very instruction */
};

/* The numbers are those of perf's "code" in a trace error. */
enum trace_fault {
    FAULT_NONE = 0,
    FAULT_INTERNAL = 2,
    FAULT_BAD_PACKET = 3,
    FAULT_NO_CODE = 5,
    FAULT_MISMATCH = 6,
    FAULT_OVERFLOW = 7,
    FAULT_LOST = 8,
    FAULT_UNKNOWN = 9,
    FAULT_ENDLESS_LOOP = 10,
    FAULT_BROKEN_PTWRITE = 11,
};

struct instruction_bytes {
    uint8_t length;
    uint8_t bytes[15];
};

struct step {
    uint64_t from;   /* the instruction; 0 where trace begins */
    uint64_t to;     /* the target of a branch; 0 when unknown */
    uint64_t ticks;  /* on the TSC's scale */
    uint64_t cycles; /* since the previous step */
    /* The instruction at `from`, or NULL if the step has none. */
    const struct instruction_bytes *instruction;
    const struct step_detail *detail; /* payloads; NULL for a plain branch or instruction */
    uint32_t instructions;            /* since the previous step, this one included */
    uint16_t kinds;                   /* enum step_kind */
    uint16_t flags;                   /* enum branch_flag */
};
