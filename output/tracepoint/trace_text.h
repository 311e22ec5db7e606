/* The raw data of a tracepoint's samples as text, by the format that tracefs gave for it. */
#pragma once

#include "output/dump/record_text.h"

struct trace_format;

/* Any source is accepted. It must outlive the result. */
struct trace_format *trace_format_new(const char *source);
void trace_format_free(struct trace_format *format);

/*
 * If the format uses more of C or of the kernel than expression.h knows, this lists the fields as
 * name=value. Any thread may call it.
 */
void trace_text(struct text *text, const struct trace_format *format, struct bytes data,
                const struct symbol_namer *namer);
