/* The text of --header and --header-only. */
#pragma once

#include "decoder/input/recording.h"
#include "output/text/text.h"

struct header_style {
    bool full; /* -I: topology and caches too */
    bool only; /* --header-only, under which perf stops before a pipe's features arrive */
};

void header_text(struct text *text, const struct recording *recording, struct header_style style);
