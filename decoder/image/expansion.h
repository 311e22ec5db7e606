/* Compressed kernel modules. */
#pragma once

#include "decoder/base/bytes.h"

/*
 * A descriptor of an unnamed file with what gzip, xz or zstd data expands to; -1 for any other
 * data. Damaged data, and data that expands past the limit, also get a warning that names `path`.
 */
int open_expanded(struct bytes compressed, const char *path);
