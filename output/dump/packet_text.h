/* Packets as text, in the words of perf's dump. */
#pragma once

#include "decoder/packet/packet.h"
#include "output/text/text.h"

/* "TIP 0x401000", "TNT TNN (3)"; no newline. */
void packet_text(struct text *text, const struct packet *packet);

/*
 * Appends the dump's line for what starts [at, end), which is not empty: the offset, the bytes and
 * the packet. Returns how many bytes the line covers: one if they are no packet.
 */
size_t packet_dump_line(struct text *text, uint64_t offset, const uint8_t *at, const uint8_t *end,
                        enum packet_context *context);
