/*
 * All that the flow decoder knows at one point of a trace. It can be copied, to decode on from
 * there again, and compared, to check a guess. Where the hardware's manual leaves room, the fields
 * follow perf's decoder, stale values included, since its output shows them.
 */
#pragma once

#include "decoder/flow/cycles.h"

enum packet_state {
    STATE_NO_PSB,     /* looking for a PSB */
    STATE_NO_IP,      /* after missing code: looking for a whole address */
    STATE_RESYNC,     /* after another fault: looking for any address */
    STATE_IN_SYNC,    /* between packets */
    STATE_TNT,        /* walking to the first branch of a TNT */
    STATE_TNT_CONT,   /* and to its later ones, by which the time before the packet has come */
    STATE_TIP,        /* walking to the indirect branch of a TIP */
    STATE_TIP_PGD,    /* walking to the branch that leaves the trace */
    STATE_FUP,        /* walking to an interrupt, whose TIP follows */
    STATE_FUP_NO_TIP, /* walking to an event that is no branch */
    STATE_FUP_IN_PSB, /* walking to a PSB, whose packets are still unread */
    STATE_SAMPLE_IP,  /* without code: the target just reached is still to be sampled */
};

struct cursor {
    size_t buffers_opened; /* the current buffer is the last of them */
    size_t offset;         /* of the next packet in it */
    enum packet_context context;
    bool after_cyc; /* the last packet read was a CYC */
};

/* The TNT bits left of a TNT packet: the next in the top bit, and a 1 after the last. */
#define NO_TNT_BITS (UINT64_C(1) << 63)

struct position {
    uint64_t ip;      /* 0 when unknown */
    uint64_t last_ip; /* for IP compression; also the goal of a TIP or FUP packet state */
    uint64_t tnt_bits;
    uint64_t psb_offset; /* of the last PSB that was not the first after a gap */
    bool has_last_ip;
    bool tip_suppressed;  /* the TIP of this packet state gave no address */
    bool in_ptwrite_code; /* the next 64 TNT bits spell an emulated PTWRITE */
};

/* A mode that a packet announces, and that takes effect at the next branch. */
struct deferred_bit {
    bool now, next;
};

struct processor {
    bool enabled; /* PacketEn */
    bool in_psb;
    bool overflowed;     /* and no address has come since */
    uint8_t transaction; /* enum mode_tsx_bits */
    bool pip_guest;      /* what the last PIP said */
    bool code_is_guest;  /* as of the last step */
    struct deferred_bit guest, interrupts;
    uint16_t cbr_payload;
    uint8_t reported_cbr;
};

/* Events that wait for the FUP that gives their address. */
struct waiting_events {
    uint32_t kinds;     /* enum step_kind */
    uint32_t announced; /* the kind that joins them if the very next packet is a FUP */
    bool interrupt;     /* a CFE waits for the FUP and TIP of an asynchronous branch */
    uint8_t transaction, announced_transaction; /* enum mode_tsx_bits */
    uint8_t event_type, event_vector;
    uint64_t ptwrite, mwait, power_entry;
    size_t data_count;
    unsigned pebs_block; /* enum pebs_block; PEBS_BLOCK_COUNT for an unknown one */
};

/* Their large parts, which few traces have. */
struct event_payloads {
    struct event_data data[EVENT_DATA_LIMIT];
    struct pebs_record pebs;
};

/* What the last instruction walked was. A step that walks none shows it again. */
struct last_walked {
    const struct instruction_bytes *instruction;
    uint16_t flags;
};

/* The step that is being put together. */
struct pending_step {
    uint64_t from, to;
    uint32_t kinds;
    uint16_t flags;      /* only IN_TX, TX_ABORT, ASYNC, TRACE_BEGIN and TRACE_END */
    bool standalone_fup; /* the FUP to come has no TIP */
    bool exact_ip;       /* `from` came from a FUP */
    bool stays_inside;   /* an indirect jump that turns out not to be BRANCH_OUTWARD */
    bool was_interruptible, is_interruptible;
    struct last_walked walked;
};

/* Instructions are counted by one running total. The other fields are earlier values of it. */
struct instruction_counters {
    uint64_t total;
    uint64_t reported; /* at the last step */
    uint64_t clock;    /* when the clock was last set */
    uint64_t applied;  /* when the clock was set to the time that steps show */
    uint64_t period;   /* at the last sample */
};

/*
 * Timing packets come ahead of the branches that they time, and the code before those branches ran
 * earlier, so steps show the clock only once a packet has been used.
 */
struct step_time {
    uint64_t applied;
    uint64_t ticks; /* of the last step: the latest shown so far, or an estimate */
};

/* No PSB tells whether tracing has paused in a window, so a guess notes whether that mattered. */
enum pause_guess {
    PAUSE_KNOWN,
    PAUSE_GUESS_UNUSED, /* `continuous` is still the guess's, and has made no difference */
    PAUSE_GUESS_USED,
};

/* Sampling by time: once in each window, whose length is a power of two. */
struct sampling_window {
    uint64_t start;      /* of the last window that is done with */
    bool continuous;     /* tracing has been enabled since it began */
    uint8_t pause_guess; /* enum window_doubt */
};

/* Finds a cycle of direct branches, which would use no packet and so never end. */
struct loop_detector {
    uint64_t branches;      /* direct ones in a row; 0 when there is nothing to watch */
    uint64_t uninterrupted; /* those since the last step for an instruction that is no branch */
    uint64_t saved_target;  /* of one of them; to reach it again is to have gone round a loop */
    uint32_t age, lifetime; /* of that target, in branches; no target is saved while both are 0 */
};

enum missing_code {
    MISSING_UNDECIDED,
    MISSING_REPORT, /* as FAULT_NO_CODE */
    MISSING_SKIP,   /* in silence */
};

/* Where the next block can be found without a lookup. Only ever a shortcut. */
struct block_cursor {
    struct block *block; /* NULL when nothing is known */
    uint64_t bias;       /* what the block's addresses count from */
    uint64_t ip;         /* the place is of use only while this is the decoder's */
    uint16_t index;      /* of the instruction at `ip`; the block's count if `ip` follows it */
    uint8_t edge;        /* enum block_edge, in that case */
};

struct return_address {
    uint64_t ip;
    struct block *caller; /* a shortcut; may be NULL */
};

struct flow_state {
    enum packet_state packet_state;
    struct cursor cursor;
    struct position position;
    struct processor processor;
    struct clock clock;
    struct cycle_count cycles;
    struct instruction_counters instructions;
    struct step_time time;
    struct sampling_window window;
    struct loop_detector loop;
    struct pending_step pending;
    uint64_t missing_ip;
    enum missing_code on_missing_code;
    uint64_t trace_number;
    bool must_report_branch; /* the next branch is output, whatever its flags */
    bool new_trace;          /* no branch has been output since a gap */
    bool must_report;        /* the next step is output with a time update, whatever it is */
    struct waiting_events waiting;

    /* The fields above are compared as bytes. Those below own memory, or are only shortcuts. */
    VECTOR(struct return_address) returns; /* for return compression */
    struct event_payloads *payloads;       /* NULL until one is needed */
    struct cycle_journal journal;          /* of the last run from this state; never copied */
    struct block_cursor block_cursor;
    /* The code that the shortcuts belong to. */
    uint64_t maps_id;
    uint32_t generation;
};

#define FLOW_STATE_PLAIN_BYTES offsetof(struct flow_state, returns)

static inline struct event_payloads *payloads_of(struct flow_state *state)
{
    if (!state->payloads)
        state->payloads = NEW(struct event_payloads);
    return state->payloads;
}
