/* An event's perf_event_attr, and groups of events, as `evlist` and --header show them. */
#pragma once

#include "decoder/perf_data/features.h"
#include "output/text/text.h"

/* "type: 1 (software), size: 128, ..." with `equals` between each name and its value. */
void attr_text(struct text *text, const struct perf_event_attr *attr, const char *event_name,
               const char *equals);

/* "name{first,second}". Members that the list lacks are left out. */
void group_text(struct text *text, const struct event_group *group, const struct event_list *list);
