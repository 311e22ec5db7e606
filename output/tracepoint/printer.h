/*
 * The `trace` field of `script`: the raw data of a tracepoint's sample, as libtraceevent prints it.
 * The library runs in a helper process (helper.h), which starts at the first sample.
 */
#pragma once

#include "output/dump/record_text.h"

struct tracepoint_printer;

struct tracepoint_printer *tracepoint_printer_new(const struct event_list *events);
void tracepoint_printer_free(struct tracepoint_printer *printer);

/*
 * Appends the text. If the format or the sample is damaged, it may append nothing, and warns once
 * for each event. An event that has killed the helper is not tried again, so samples must come in
 * order, and from one thread.
 */
void tracepoint_print(struct tracepoint_printer *printer, struct text *text,
                      const struct event *event, struct bytes raw,
                      const struct symbol_namer *namer);
