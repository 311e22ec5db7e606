/*
 * Finding PSB packets, the only places where a decoder can enter a trace. A PSB is the bytes 02 82,
 * eight times over.
 */
#pragma once

#include "decoder/packet/packet.h"

/* The first and the last place in [begin, end) that holds the PSB pattern whole, or NULL. */
const uint8_t *psb_find_first(const uint8_t *begin, const uint8_t *end);
const uint8_t *psb_find_last(const uint8_t *begin, const uint8_t *end);

/*
 * The payload before a PSB may end in the pattern's own two bytes, and then the first match is
 * too early. No packet after a PSB starts with them, so the PSB is the end of the run. Returns
 * that for a match. perf does not make this correction.
 */
const uint8_t *psb_align(const uint8_t *match, const uint8_t *end);

/* How many bytes at the end of the range, fewer than PSB_LENGTH, could be the start of a PSB. */
size_t psb_partial_length(const uint8_t *begin, const uint8_t *end);
/* Whether `data` starts with the rest of a PSB whose first `begun` bytes came before it. */
bool psb_is_completed_by(struct bytes data, size_t begun);

/* The offset of the first PSB at or after `offset`, or the size of the data. */
size_t psb_next(struct bytes data, size_t offset);
/* The offset of the TSC packet in the PSB+ at `psb`, or 0 if it has none. */
size_t psb_tsc(struct bytes data, size_t psb, uint64_t *tsc);
/* The CR3 in its PIP packet, or 0 if it has none. */
uint64_t psb_cr3(struct bytes data, size_t psb);
