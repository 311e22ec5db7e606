/* What the files of `pttool diff` share. */
#pragma once

#include "cmd/diff/side.h"
#include "synth/diff/compare.h"

enum diff_mode {
    BY_FLOW,
    BY_FUNCTION,
    BY_DEFAULT,
};

struct diff_request {
    struct client client; /* is never opened: each side has a copy */
    struct run_scope scope;
    enum diff_mode mode;
    double threshold;
    bool has_threshold, json;
    unsigned limit; /* UINT_MAX until it is given */
    const char *save;
};

struct diff_job {
    struct diff_request *request;
    struct diff_side sides[SIDES];
    unsigned side_count;
};

/* diff_scope.c: gives both sides the scope and mode that the options and any baseline agree on. */
bool diff_settle_scope(struct diff_job *job, struct failure *failure);
/* After decoding. A mistyped name must not pass for two runs that are the same. */
bool diff_check_scope_was_met(const struct diff_job *job, struct failure *failure);

/* diff_save.c: returns the exit status. The path may be "-". */
int diff_save_baseline(struct diff_side *side, const char *path);
