/* Decides which code is inside a run's scope, and turns addresses into places. */
#pragma once

#include "synth/diff/run.h"
#include "synth/name_list.h"
#include "synth/profile/function.h"

struct charted_function {
    const char *library;
    uint64_t twin;
    struct run_count *count; /* NULL outside the scope */
    bool is_chosen;          /* the scope names it */
};

struct atlas {
    struct traced_run *run;
    struct code_map code;
    struct name_list libraries;
    VECTOR(struct charted_file *) files;
    VECTOR(struct charted_function *) functions;
    VECTOR(const char *) function_names; /* of all that were entered */
};

bool atlas_init(struct atlas *atlas, struct traced_run *run, struct code_map code,
                struct failure *failure);
void atlas_free(struct atlas *atlas);

/* `address` is any in the function. */
const struct charted_function *atlas_chart_function(struct atlas *atlas, const struct view *view,
                                                    const struct function *function,
                                                    uint64_t address);

static inline const struct charted_function *atlas_function(struct atlas *atlas,
                                                            const struct view *view,
                                                            const struct function *function,
                                                            uint64_t address)
{
    if (function->index < atlas->functions.count && atlas->functions.items[function->index])
        return atlas->functions.items[function->index];
    return atlas_chart_function(atlas, view, function, address);
}

/* NULL outside the scope. */
const struct run_place *atlas_place(struct atlas *atlas, const struct view *view, uint64_t address);
/* For a target outside the scope: named as the library exports it, if it does. 0 has no name. */
const struct run_place *atlas_outside_place(struct atlas *atlas, const struct view *view,
                                            uint64_t address);

/* A library of the scope that no code ran in, or NULL. */
const char *atlas_unused_library(const struct atlas *atlas);
/* The function that ran whose name is most like this one, or NULL. */
const char *atlas_nearest_function(const struct atlas *atlas, const char *name);
