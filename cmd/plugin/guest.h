/* The emulated process that the plugin is loaded in, and access to its memory. */
#pragma once

#include "cmd/plugin/code_map.h"
#include "cmd/plugin/handlers.h"
#include "cmd/plugin/openings.h"
#include "decoder/x86/x86.h"

/* A fork inherits all of it. */
struct guest_process {
    struct channel *channel;
    enum x86_mode mode;
    bool started;
    bool misaligns_signal_frames; /* see signal_frame.h */
    struct code_map code;
    struct handlers handlers;
    struct openings openings;
};

/* These copy up to a page, and stop with false where the guest has no memory. */
bool guest_read(const struct guest_process *process, uint64_t address, void *copy, size_t size);
bool guest_write(const struct guest_process *process, uint64_t address, void *data, size_t size);
