/*
 * A bare stream of packets and its code, as ptxed takes them. The packets are wrapped as a
 * recording of one thread, so that every command reads them as it reads any other.
 */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/base/vector.h"

struct machine;
struct recording;

struct raw_trace_options {
    const char *path;
    const char *copy;                          /* where it is read from, if not from there */
    const char *previous_path;                 /* of the --pt before; only `diff` takes two */
    VECTOR(const char *) elf_files, raw_files; /* FILE[:BASE] and FILE:BASE */
    const char *filter;                        /* as perf records an address filter, or NULL */
    char cpuid[48];                            /* as perf spells it; empty if not given */
    unsigned mtc_frequency, nominal_frequency, tsc_ratio_numerator, tsc_ratio_denominator;
    bool is_packed; /* so the files of its code are not this machine's */
};

struct recording *raw_trace_open(const struct raw_trace_options *options, struct failure *failure);

/* raw_code.c */
/* Whether the value of an --elf or --raw ends in a base, and is not just a path with a colon. */
bool raw_trace_gives_base(const struct raw_trace_options *options, const char *value);
/* For options that have a filter. */
bool raw_trace_check_filter(const struct raw_trace_options *options, struct failure *failure);
/* Maps the files of --elf and --raw. */
bool raw_trace_map_code(const struct raw_trace_options *options, struct machine *machine,
                        struct failure *failure);
