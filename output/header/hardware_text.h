/* The lines of --header that describe the recorded machine's processors and memory. */
#pragma once

#include "decoder/perf_data/features.h"
#include "output/text/text.h"

/* Each prints one feature section of perf.data, or the part that is there if it is cut short. */
void cpu_topology_text(struct text *text, struct codec *section, uint32_t cpu_count);
void numa_topology_text(struct text *text, struct codec *section);
void hybrid_topology_text(struct text *text, struct codec *section);
void memory_topology_text(struct text *text, struct codec *section);
void cache_text(struct text *text, struct codec *section);
void cpu_pmu_capabilities_text(struct text *text, struct codec *section);
void pmu_capabilities_text(struct text *text, struct codec *section);
