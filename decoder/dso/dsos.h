/* The DSOs of one machine, and the build-ids that the recording gives for them. */
#pragma once

#include "decoder/dso/dso.h"

/* Owns the DSOs of the host and of all guests. A DSO's index is its place here. */
typedef VECTOR(struct dso *) dso_list;

/* Set the first four members, and zero the rest. For the machine's thread only. */
struct dsos {
    const struct search_setup *setup;
    dso_list *all;
    int32_t machine_pid;
    const char *root; /* where a guest's files are mounted, or "" */
    struct table by_path, recorded_ids;
    struct arena strings;
};

void dsos_free(struct dsos *dsos);

/* Adds a DSO that dsos_find_or_add() will not find. */
struct dso *dsos_add(struct dsos *dsos, enum dso_kind kind, const char *path);
/* The one DSO with this kind, path and id. `id` may be empty. */
struct dso *dsos_find_or_add(struct dsos *dsos, enum dso_kind kind, const char *path,
                             const struct build_id *id);

/* The recording's table of build-ids. A path that it does not list has an empty id. */
void dsos_note_recorded_id(struct dsos *dsos, const char *path, const struct build_id *id);
struct build_id dsos_recorded_id(const struct dsos *dsos, const char *path);
