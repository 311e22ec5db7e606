/* What a thread sends and notes when it enters a block, kept for as long as QEMU may run it. */
#pragma once

#include "cmd/plugin/channel.h"
#include "decoder/base/arena.h"
#include "decoder/base/table.h"

struct opening {
    _Atomic uint64_t tag; /* gains BLOCK_HANDLER once a signal handler has been set here */
    uint64_t position;    /* of the first instruction at which the block can end */
};

struct openings {
    pthread_mutex_t lock;
    struct table known;    /* so that code that is translated again takes no more memory */
    struct table handlers; /* the set of addresses at which one has ever been */
    struct arena memory;
};

/* The result never moves. */
struct opening *openings_keep(struct openings *openings, uint64_t tag, uint64_t position);
void openings_note_handler(struct openings *openings, uint64_t address);
