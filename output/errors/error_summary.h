/* Trace errors summed up by cause, each with what the user can do about it. */
#pragma once

#include "output/text/text.h"
#include "synth/order/session.h"

struct dso;

struct error_summary {
    const char *name; /* of the recording */
    bool is_raw;      /* bare packets, whose code comes from options */
    bool is_pack;     /* whose code comes from the pack alone */
    const struct machine *machine;
    const struct error_tally *tallies;
    size_t count;
};

/* Whether code was read from the file, although it is not the build that was recorded. */
bool file_ran_as_other_build(struct dso *file);

/*
 * Appends a few lines: files of the wrong build, then the errors, the commonest cause first.
 * Appends nothing if all was well. Control characters in names become '?'.
 */
void error_summary_text(struct text *text, const struct error_summary *summary);
