/* A set of names from the command line: "a,b,c", where an item "file://PATH" adds a name a line. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/failure.h"
#include "decoder/base/vector.h"

/* A zeroed list is empty. */
struct name_list {
    VECTOR(const char *) names; /* sorted */
    struct arena storage;
};

bool name_list_parse(struct name_list *list, const char *text, struct failure *failure);
/* False for a NULL name. */
bool name_list_has(const struct name_list *list, const char *name);
void name_list_free(struct name_list *list);
