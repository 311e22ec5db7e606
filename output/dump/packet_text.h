/* Packets as text, as `perf script -D` prints them. */
#pragma once

#include "decoder/packet/packet.h"
#include "output/text/text.h"

/* "TIP 0x401000", "TNT TNN (3)"; no newline. */
void packet_text(struct text *text, const struct packet *packet);

/*
 * Appends a line for the packet at `at`, which is below `end`: its offset, its bytes and its text.
 * Returns how many bytes the line covers, which is 1 for a bad packet.
 */
size_t packet_dump_line(struct text *text, uint64_t offset, const uint8_t *at, const uint8_t *end,
                        enum packet_context *context);
