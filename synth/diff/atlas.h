/* Decides which code is inside a run's scope, and turns addresses into places. */
#pragma once

#include "synth/diff/draft_counts.h"
#include "synth/diff/treatment.h"
#include "synth/functions/function_index.h"
#include "synth/setup/name_list.h"

struct charted_function {
    bool is_compared; /* else it is a library's, a stub or the kernel's */
    bool is_chosen;   /* the scope names it */
    bool is_go_runtime;
    struct treatment treatment;
    uint32_t page_branch; /* see find_page_branch() */
    /* Its own if it is compared. Else its file's, for work that no call with a name led to. */
    struct run_count *count;
    const char *library;
    uint64_t twin;
};

struct atlas {
    struct traced_run *run;
    struct function_index *index;
    struct code_map code;
    struct draft_counts drafts;
    struct name_list libraries;
    VECTOR(struct charted_file *) files;
    VECTOR(struct charted_function *) functions;
    VECTOR(const char *) function_names; /* of all that were entered */
    bool has_run[SCOPE_FUNCTION_LIMIT];  /* for each of the scope's functions */
};

/* The symbols that the function index is to have. */
static inline enum symbol_set scope_symbols(const struct run_scope *scope)
{
    return scope->as_version_1 ? PERF_SYMBOLS : ALL_SYMBOLS;
}

bool atlas_init(struct atlas *atlas, struct traced_run *run, struct function_index *index,
                struct failure *failure);
void atlas_free(struct atlas *atlas);

/* `address` is any in the function. */
struct charted_function *atlas_chart_function(struct atlas *atlas, const struct view *view,
                                              const struct function *function, uint64_t address);

static inline struct charted_function *atlas_function(struct atlas *atlas, const struct view *view,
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

/* Whether any of its code has been charted. */
bool atlas_has_file(const struct atlas *atlas, const struct dso *file);
/* False only if no function that the scope names can be in the view's memory. */
bool atlas_may_hold_chosen(struct atlas *atlas, const struct view *view);

/* A library of the scope that no code ran in, or NULL. */
const char *atlas_unused_library(const struct atlas *atlas);
/* The function that ran whose name is most like this one, or NULL. */
const char *atlas_nearest_function(const struct atlas *atlas, const char *name);
