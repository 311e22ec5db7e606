/* The places in which the files of all DSOs are looked for: the options, completed by defaults. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/dso/options.h"
#include "decoder/perf_data/record.h"

#include <stdatomic.h>

struct search_setup {
    struct dso_options options;    /* `symfs` and `build_id_directory` are never NULL */
    atomic_bool same_release;      /* the recorded kernel is ours, or its release is unknown */
    struct debuginfod *debuginfod; /* NULL unless servers may be asked */
    struct arena strings;
};

void search_setup_init(struct search_setup *setup, const struct dso_options *options);
/* Gives the release of the recorded kernel, or NULL if the recording does not say. */
void search_setup_note_release(struct search_setup *setup, const char *release);
void search_setup_free(struct search_setup *setup);

/* The link to an entry of perf's build-id cache, .build-id/NN/REST. The caller frees it. */
char *search_cache_link(const struct search_setup *setup, const struct build_id *id);
/* A file of that entry, such as "elf" or "debug"; NULL for an empty id. The caller frees it. */
char *search_cache_path(const struct search_setup *setup, const struct build_id *id,
                        const char *leaf);
