/* The options of a handle, which pttool_set() fills by name, and which a pack can store. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/host.h"
#include "decoder/dso/options.h"
#include "decoder/input/raw_trace.h"
#include "synth/order/session.h"
#include "synth/sink/selection.h"

struct handle_options {
    bool force, is_raw;
    unsigned jobs; /* 0 for every core */
    struct raw_trace_options raw;
    struct dso_options code;
    struct selection_options selection;
    struct session_options session;
    struct host host;
    struct arena strings;

    /* These have no names. A command sets them for what it does with the inner parts. */
    bool records_only; /* no code is looked for, and only CPUs and tids select */
    bool rereads;      /* a pipe is saved to a file first */
};

/* As pttool_set(). The message of a failure names the option. */
bool options_set(struct handle_options *options, const char *name, const char *value,
                 struct failure *failure);
/* Whether the option describes a raw trace. */
bool option_is_raw(const char *name);
void options_free(struct handle_options *options);

/* A whole decimal number, or a hexadecimal one after 0x. */
bool option_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
                   struct failure *failure);
