/* Reads the parts of a sample in one way, whether it was recorded or synthesized from a trace. */
#pragma once

#include "decoder/input/recording.h"
#include "decoder/process/location.h"
#include "output/text/text.h"
#include "synth/sink/sample.h"

/* The bits of a last branch's flags. */
enum {
    LAST_BRANCH_MISPREDICTED = 1 << 0,
    LAST_BRANCH_PREDICTED = 1 << 1,
    LAST_BRANCH_IN_TX = 1 << 2,
    LAST_BRANCH_ABORT = 1 << 3,
};

static inline uint16_t last_branch_cycles(const struct last_branch *branch)
{
    return (uint16_t)(branch->flags >> 4);
}

/* perf numbers synthesized events from this far above the first id of the trace's event. */
#define SYNTHESIZED_ID_DISTANCE 1000000000

/* In the flags of SAMPLE_LOG: a dlfilter printed this, and it need not be a whole line. */
#define LOG_VERBATIM 1

/* The sample's detail, or one that is all zeros. */
const struct sample_detail *detail_of(const struct sample *sample);
/* The weights, registers, raw data and the like. A synthesized sample has only some of them. */
struct sample_fields sample_values(const struct sample *sample);
uint64_t sample_register_mask(const struct sample *sample);
/* The `misc` of its record's header. perf leaves it 0 in the samples that it synthesizes. */
uint16_t sample_misc(const struct sample *sample);

/* Whether each sample is one taken branch. */
bool is_branch_event(const struct perf_event_attr *attr);
/* Whether perf looks up a symbol for `addr`. */
bool addr_has_symbol(const struct perf_event_attr *attr);

/* The name in the flags field, such as "call" or "hw int", or NULL. It ignores x, D and t. */
const char *branch_kind_name(unsigned flags);
/* perf's letter for each flag that is set. */
void append_flag_letters(struct text *text, unsigned flags);
/* Such as "AX" or "XMM3". */
const char *x86_register_name(unsigned number);

/* A trace error, whether the decoder met it or the recording holds it. */
struct auxtrace_error_record trace_error_of(const struct sample *sample);

/* Whether a sample's instruction may be read from the mapped file. The recording must be x86. */
bool can_fetch_instructions(const struct recording *recording);
/* The sample's instruction, read from memory if the decoder did not see it. May be empty. */
struct instruction_bytes sample_instruction(const struct sample *sample, struct location location);

/* Iterates over the frames of a call chain. Markers such as PERF_CONTEXT_USER set the cpumode. */
struct callchain_cursor {
    const struct sample_detail *detail;
    size_t next;
    uint64_t address;
    uint8_t cpumode;
    bool corrupt; /* stopped at a marker that perf does not know */
};

static inline struct callchain_cursor callchain_frames(const struct sample_detail *detail)
{
    return (struct callchain_cursor){.detail = detail, .cpumode = PERF_RECORD_MISC_USER};
}

/* Moves to the next frame. Returns false after the last. */
bool callchain_next(struct callchain_cursor *cursor);
