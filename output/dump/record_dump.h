/* Any record as `pttool dump` shows it: its place in the file, then its fields. */
#pragma once

#include "decoder/perf_data/record.h"
#include "output/text/text.h"

/* "2 1000000068 0x468 [0x28]: PERF_RECORD_SWITCH IN\n", with CPU and time if known. */
void record_dump_text(struct text *text, const struct record *record);
/* A hex dump of the record's bytes. */
void record_hex_text(struct text *text, const struct record *record);
