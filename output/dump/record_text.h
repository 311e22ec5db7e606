/* The text that perf prints for a record under --show-*-events, after the comm, tid and time. */
#pragma once

#include "decoder/perf_data/record.h"
#include "output/text/text.h"

/* `append` gives "symbol+0xoffset" for a kernel address, or nothing if it has no symbol. */
struct symbol_namer {
    void *self;
    void (*append)(void *self, struct text *text, uint64_t address);
};

/* "PERF_RECORD_COMM: ls:7/7\n" and the like. Only TEXT_POKE uses the namer, which may be NULL. */
void record_text(struct text *text, const struct record *record, const struct symbol_namer *namer);
/* The same without "PERF_RECORD_COMM". */
void record_fields_text(struct text *text, const struct record *record,
                        const struct symbol_namer *namer);
