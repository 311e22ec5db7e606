/* The options that say what to decode and where its code is, and what they open. */
#pragma once

#include "cmd/cli/options.h"
#include "decoder/input/raw_trace.h"
#include "synth/order/session.h"
#include "synth/sink/selection.h"

/* A zeroed one holds the defaults. */
struct source_options {
    const char *input;      /* NULL for the default */
    const char *input_name; /* for messages, if `input` is a temporary copy */
    bool force;
    struct raw_trace_options raw;
    const char *symfs, *vmlinux, *kallsyms, *buildid_dir;
    const char *guest_mount, *guest_vmlinux, *guest_kallsyms, *guest_modules;
    bool guest_code, no_demangle, demangle_kernel, full_source_paths;
    bool demangle_type_codes; /* as perf does: see dso_options */
    unsigned jobs;            /* 0 for every core */
    bool errata, strict;
};

/* These fill a struct source_options. */
extern const struct option_spec input_specs[];     /* -i, -f */
extern const struct option_spec raw_trace_specs[]; /* --pt and its kin */
extern const struct option_spec code_specs[];      /* --symfs and its kin */
extern const struct option_spec decoding_specs[];  /* --jobs, --errata, --strict */
extern const struct option_spec strict_specs[];    /* --strict, where no trace is decoded */
/* This fills a struct selection_options. */
extern const struct option_spec selection_specs[];

/* clang-format off */
/* For commands that read packets and records, and no code. */
#define RECORDING_GROUPS(options)                                                                  \
    {"Input", input_specs, options}, {NULL, strict_specs, options},                                \
    {"Raw trace", raw_trace_specs, options}
#define SOURCE_GROUPS(options)                                                                     \
    {"Input", input_specs, options}, {NULL, decoding_specs, options},                              \
    {"Code and symbols", code_specs, options}, {"Raw trace", raw_trace_specs, options}
#define SELECTION_GROUP(options) {"Selection", selection_specs, options}
/* clang-format on */

void source_options_free(struct source_options *options);

struct source {
    const char *name; /* for messages */
    const char *path; /* where a recording that is not piped lies, even that of a pack */
    const struct temporary_set *data_files; /* instead, those of a directory in a pack */
    const struct raw_trace_options *raw;    /* from --pt or a pack; NULL for a recording */
    struct recording *recording;
    struct machine *machine; /* NULL after source_open_recording() */
    struct worker_pool *workers;
    struct source_state *state;
};

/* The path that the options name, or the default one; "-" is standard input. */
const char *source_input(const struct source_options *options);
/* Whether the input is standard input or a named pipe. */
bool source_is_piped(const struct source_options *options);
/* Whether writing to `path` would replace the input, or a data file of one that is a directory. */
bool source_reads(const struct source_options *options, const char *path);

/* Takes a perf.data file, directory or pipe, a pack or raw trace. The options must outlive it. */
bool source_open(struct source *source, const struct source_options *options,
                 struct failure *failure);
/* The same without machine and workers. */
bool source_open_recording(struct source *source, const struct source_options *options,
                           struct failure *failure);
/* Also takes a source that is zeroed or failed to open. */
void source_close(struct source *source);

/*
 * Options for a session over the source: its workers, errata, perf's configuration, progress on a
 * terminal, default `itrace`, and the times and CPUs of `selection`, which may be NULL.
 */
struct session_options source_session_options(struct source *source,
                                              const struct selection *selection);
/* The first and the last time of any record, at the cost of a pass; zeros for a real pipe. */
struct time_range source_time_span(const struct source *source);
/* Resolves the selection options against the recording. */
struct selection *source_select(struct source *source, const struct selection_options *options,
                                struct failure *failure);

/* Once the files have been read: fails if `output` is one of them. */
bool source_spares_code(const struct source *source, const char *output, struct failure *failure);

/* For a command that reads records without a session. It has yet to use the last `unread` bytes. */
void source_show_progress(struct source *source, uint64_t unread);
/* For a command whose output goes to the terminal while it works. */
void source_hide_progress(struct source *source);

/* Says on stderr, once, that time and cycles are modelled, if they are. For whatever shows them. */
void source_mention_emulation(struct source *source);

/*
 * Once the recording has been read: ends the progress line, says what emulation left out, and
 * returns STATUS_OK, or under --strict STATUS_INCOMPLETE if it has errors or lacks any trace.
 */
int source_verdict(struct source *source, bool has_errors);
/* The same after a session and before results go to the terminal. Sums up its errors on stderr. */
int source_conclude(struct source *source, const struct session *session);
/* The same for a command that needs only the header. Under --strict it reads on to the end. */
int source_conclude_unread(struct source *source);
