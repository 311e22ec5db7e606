/*
 * perf reports a file that it cannot open only at first, and then passes over its code in silence.
 * The decoder's first two failures are reported, or only the first if perf had already tried the
 * file for another purpose.
 */
#pragma once

#include "decoder/base/table.h"
#include "decoder/maps/map.h"
#include "decoder/process/view.h"

/* A zeroed one has seen no attempt. */
struct missing_files {
    bool samples_read_no_code;
    bool *met;             /* may be NULL; is set when the decoder meets a missing file */
    struct table attempts; /* by file and number of the attempt */
};

void missing_files_free(struct missing_files *files);

/* Counts the decoder's failure to read there, and says whether perf would report it. */
bool missing_files_report(struct missing_files *files, const struct map *map);

/* perf script tries to read the instruction of each sample that comes without one. */
void missing_files_note_sample(struct missing_files *files, const struct view *view, uint64_t ip);
/* To pick a vdso, it opens the process's files until one tells its word size. */
void missing_files_note_vdso(struct missing_files *files, const struct view *view);
