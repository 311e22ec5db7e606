/* Any record as `pttool dump` shows it: its place in the file, then its fields. */
#pragma once

#include "decoder/perf_data/record.h"
#include "output/text/text.h"

/* "2 1000000068 0x468 [0x28]: PERF_RECORD_SWITCH IN\n": CPU and time where it has them. */
void record_dump_text(struct text *text, const struct record *record);
/* Its bytes, sixteen to a line. */
void record_hex_text(struct text *text, const struct record *record);
