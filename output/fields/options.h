/* The options of `script` that shape its output. The caller owns the strings. */
#pragma once

#include "output/fields/fields.h"
#include "output/lines/carried_state.h"

#include <stddef.h>

enum script_format {
    FORMAT_PERF,
    FORMAT_JSON,
    FORMAT_STABLE,
};

/* One bit for each --show-*-events option. */
enum side_band_kind {
    SHOW_TASKS = 1 << 0,
    SHOW_MMAPS = 1 << 1,
    SHOW_SWITCHES = 1 << 2,
    SHOW_NAMESPACES = 1 << 3,
    SHOW_CGROUPS = 1 << 4,
    SHOW_LOSSES = 1 << 5,
    SHOW_ROUNDS = 1 << 6,
    SHOW_BPF = 1 << 7,
    SHOW_TEXT_POKES = 1 << 8,
};

struct script_options {
    enum script_format format;
    struct field_choices fields;
    enum time_origin time_origin;
    unsigned side_band;   /* enum side_band_kind */
    unsigned max_stack;   /* --max-stack */
    unsigned max_blocks;  /* --max-blocks; 0 for all */
    bool nanoseconds;     /* --ns */
    bool latency;         /* -L */
    bool hide_callchains; /* -G */
    bool inline_frames;   /* --inline */
    bool show_kernel_path;
    bool aligned_dso_names;      /* as --call-trace has them */
    const char *graph_functions; /* --graph-function: names between commas, or NULL */
    const char *stop_symbols;    /* --stop-bt: likewise */
    const char *dlfilter;        /* or NULL */
    char **dlfilter_arguments;
    size_t dlfilter_argument_count;
};

struct script_options script_defaults(void);
/* Whether a --show-*-events option asks for records of this type. */
bool script_shows_record(const struct script_options *options, uint32_t record_type);

/* The options that stand for several others. */
enum script_preset {
    PRESET_CALLS,             /* --call-trace */
    PRESET_CALLS_AND_RETURNS, /* --call-ret-trace */
    PRESET_RAW_INSTRUCTIONS,  /* --insn-trace[=raw] */
    PRESET_DISASSEMBLY,       /* --insn-trace=disasm */
};

/* Applies the preset's part of the output options, and returns the --itrace that it implies. */
const char *script_apply_preset(struct script_options *options, enum script_preset preset);
/* The fields that any class of event shows. */
uint64_t script_chosen_fields(const struct script_options *options);
