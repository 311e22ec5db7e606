/*
 * Evaluates the C expressions in a tracepoint's "print fmt" against one sample: integers, strings,
 * fields, casts, ?: and the kernel's __get_str, __print_flags and __print_symbolic.
 */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

#include <stdbool.h>

struct trace_field {
    const char *name;
    uint32_t offset, size;
    uint32_t item_size; /* of an array; at most 8 */
    bool is_signed, is_array;
    bool is_dynamic, is_relative; /* __data_loc and __rel_loc: it holds a place and a size */
};

typedef VECTOR(struct trace_field) trace_fields;

struct trace_value {
    uint64_t number;
    const char *string; /* NULL for a number */
};

struct evaluation {
    const char *next; /* what is left of the source */
    const trace_fields *fields;
    struct bytes data;
    struct arena strings;
    unsigned depth;
    bool failed; /* the source has something else; all values are then meaningless */
};

struct trace_value evaluate_expression(struct evaluation *evaluation);
/* Skips the token if it comes next. */
bool accept_token(struct evaluation *evaluation, const char *token);
/* An array counts as a string. What lies outside the sample is zero or empty. */
struct trace_value field_value(struct evaluation *evaluation, const struct trace_field *field);
