/* Finds the word that the user most likely meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct suggestion {
    const char *typed; /* need not be terminated */
    size_t typed_size;
    const char *nearest; /* NULL while no candidate is near enough */
    size_t distance;
    bool holds_typed; /* `nearest` contains it, and `distance` is the length of that */
    char remark[768]; /* room for a C++ signature */
};

struct suggestion suggestion_for(const char *typed, size_t size);
/* The candidate must outlive the suggestion. Among equals, the first one wins. */
void suggestion_consider(struct suggestion *suggestion, const char *candidate);
/* For the names of functions and files: the shortest that holds what was typed beats any other. */
void suggestion_consider_name(struct suggestion *suggestion, const char *candidate);
/* "; did you mean 'PREFIXnearest'?" or "", to end a message with. */
const char *suggestion_remark(struct suggestion *suggestion, const char *prefix);
