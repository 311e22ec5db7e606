/*
 * A file that was mapped, or what stands for one: the kernel, the vdso, JIT memory. perf calls it a
 * dso. Its parts load on first use, and any thread may call these functions.
 */
#pragma once

#include "decoder/dso/dso.h"

#include <stdbool.h>

const char *dso_name_for_offsets(const struct dso *file);
/* False for kallsyms and kernel stubs, where perf prints no offset. */
bool dso_is_object(const struct dso *file);

/* Whether anything has asked for the code yet. */
bool dso_code_was_sought(const struct dso *file);
const struct code_status *dso_code_status(struct dso *file);
/* Whether to decode the file's code as 64-bit. */
bool dso_is_64_bit(struct dso *file);
/* The whole file that holds the code, read-only; empty if there is none. */
struct bytes dso_code(struct dso *file);
/*
 * Whether symbols came from ELF or kcore, and so count in file offsets: perf's `adjust_symbols`.
 * Where they did not, perf takes map_offset() for the ELF address.
 */
bool dso_has_offset_symbols(struct dso *file);
