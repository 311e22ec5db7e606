/* Temporary files that only this process knows by name, as if they lay in a folder. */
#pragma once

#include "decoder/base/table.h"
#include "decoder/base/vector.h"

#include <stdio.h>

struct set_member {
    char *name;
    char *path; /* opens it anew */
    int descriptor;
};

/* A zeroed one is empty. Each member holds a descriptor. */
struct temporary_set {
    VECTOR(struct set_member *) members; /* in the order that they came */
    struct table by_name;
};

/* Returns a stream for the caller to fill and close, or NULL with errno set. */
FILE *temporary_set_add(struct temporary_set *set, const char *name);
/* NULL if there is no such member. */
const char *temporary_set_path(const struct temporary_set *set, const char *name);
void temporary_set_free(struct temporary_set *set);
