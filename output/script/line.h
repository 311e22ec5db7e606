/* The plain code that renders perf's text: what its files share, and what each contributes. */
#pragma once

#include "output/sample/accessors.h"
#include "output/script/layout.h"
#include "synth/functions/name_match.h"

#include <inttypes.h>

struct disassembler;
struct tracepoint_printer;

/* What all threads' lines share. It changes only while none is being formatted. */
struct line_setting {
    const struct script_options *options;
    struct layouts layouts;
    struct clock_data clock;
    bool in_order; /* some field needs the history */
    bool is_x86_64;
    bool fetches_instructions; /* for samples that do not bring theirs */
    struct disassembler *disassembler;
    struct function_list stop_symbols;
};

/* What the rare fields that force formatting in order remember from earlier lines. */
struct line_history {
    struct table source_lines; /* by thread: the last one shown */
    struct table cgroups;      /* by id: the path */
    struct arena memory;
    int data_source_width;
    struct tracepoint_printer *tracepoints;
};

/* One line, being rendered. */
struct line {
    const struct line_setting *setting;
    struct line_history *history;
    struct text_cache *cache;
    struct text_scope scope;
    const struct sample *sample;
    const struct layout *layout;
    struct text *text;
    struct carried_state *state; /* NULL in a text that is for the cache */
    uint32_t *marks;             /* NULL in one that is not */
};

static inline bool shows(const struct line *line, uint64_t fields)
{
    return line->layout->fields & fields;
}

/* The parts of a line that are cached one by one when the line as a whole cannot be. */
enum piece {
    PIECE_IP = 1,
    PIECE_TARGET,
    PIECE_CALLEE,
    PIECE_SOURCE_LINE,
    PIECE_SOURCE_CODE,
    PIECE_INSTRUCTION,
    PIECE_FIRST_FRAME,
    PIECE_FRAME,
    PIECE_LAST_BRANCH,
    PIECE_LISTED_INSTRUCTION,
};

static inline uint64_t piece_tag(enum piece piece, uint8_t cpumode)
{
    return (uint64_t)piece | (uint64_t)cpumode << 24;
}

static inline uint8_t piece_cpumode(const struct text_key *key)
{
    return (uint8_t)(key->tag >> 24);
}

typedef void piece_renderer(const struct line *line, const struct text_key *key);

/* pieces.c */
const struct cached_text *find_piece(const struct line *line, struct text_key key,
                                     piece_renderer *render);
const struct cached_text *print_piece(const struct line *line, struct text_key key,
                                      piece_renderer *render);
/* The same, but without an entry of its own if the whole body is being cached. */
void print_part(const struct line *line, struct text_key key, piece_renderer *render);

/* places.c */
struct location locate(const struct line *line, uint8_t cpumode, uint64_t address);
struct location locate_target(const struct line *line, uint8_t cpumode, uint64_t address);
void print_symbol(const struct line *line, struct location place, bool with_offset);
/* For a symbol_namer, whose `self` is a line. */
void name_kernel_address(void *self, struct text *text, uint64_t address);
void print_dso_name(const struct line *line, struct location place, bool with_offset);
/* " (name)", as the dso and dsoff among `fields` ask. */
void print_dso(const struct line *line, struct location place, uint64_t fields);
void print_ip(const struct line *line);
void print_ip_source_line(const struct line *line);
void print_target(const struct line *line);

/* source_lines.c */
void print_source_line(const struct line *line, const char *lead, uint8_t cpumode,
                       uint64_t address);
void print_source_code(const struct line *line, uint8_t cpumode, uint64_t address);

/* callchain.c */
void print_callchain(const struct line *line);

/* prefix.c: all that comes before the event's name. Returns where the time's fraction begins. */
struct line_start {
    const char *comm;
    int32_t pid, tid, cpu, machine_pid, vcpu;
    uint32_t record_type;
    uint16_t misc;
    uint64_t time, shown_time;
};

struct line_start start_of_sample(const struct sample *sample);
size_t print_start(const struct line *line, const struct line_start *start);

/* body.c: from the event's name to the end. */
void print_body(const struct line *line);
void print_ipc(struct counts ipc, struct text *text);
/* The name or the address that callindent shows for a branch; empty if there is none. */
const struct cached_text *find_callee(const struct line *line);

/* notices.c: trace errors, side band and the log. */
void print_notice(const struct line *line);
/* False if the record's line has no start, because no event claims it. */
bool start_of_side_band(const struct sample *sample, struct line_start *start);

/* instruction.c */
void print_instruction(const struct line *line);
/* Returns the instruction's length, or 0 and prints nothing if capstone cannot name it. */
size_t print_disassembly(const struct line *line, struct bytes code, uint64_t address,
                         uint8_t cpumode, bool is_64_bit, bool with_target_address);

/* branch_stack.c and branch_listing.c */
void print_branch_stack(const struct line *line);
void print_branch_listing(const struct line *line);

/* synth_text.c and values.c */
void print_synth(struct text *text, uint64_t config, struct bytes payload);
void print_memory_access(const struct line *line, const struct sample_fields *values);
void print_registers(const struct line *line, struct sample_registers registers, uint64_t mask);
void print_bpf_output(struct text *text, struct bytes data);
void print_pages(const struct line *line, const struct sample_fields *values);
/* data_source.c */
void describe_data_source(struct text *text, uint64_t source);
