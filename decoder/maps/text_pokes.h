/*
 * The kernel patches its own code as it runs, for static keys and ftrace, and reports each change
 * in a TEXT_POKE record. A trace must be decoded with the code of its time, so all the changes are
 * kept. One thread adds them while any number read.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/files/spill_arena.h"

struct dso;

/* A zeroed one is empty. */
struct text_pokes {
    const struct poked_line *_Atomic *buckets;
    struct spill_arena store;
    uint32_t count;
};

/* Returns the new count. */
uint32_t text_pokes_add(struct text_pokes *pokes, const struct dso *dso, uint64_t offset,
                        struct bytes bytes);
/* Applies the first `count` pokes to bytes that were read from the DSO at `offset`. */
void text_pokes_apply(const struct text_pokes *pokes, uint32_t count, const struct dso *dso,
                      uint64_t offset, uint8_t *bytes, size_t size);
void text_pokes_free(struct text_pokes *pokes);
