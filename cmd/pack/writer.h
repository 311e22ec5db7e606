/* Writing a pack: a recording, and whatever its machine's files were loaded from. */
#pragma once

#include "decoder/base/failure.h"

struct machine;

/* The machine has seen the whole recording, which lies at `recording`, a file or a directory. */
bool pack_write(const char *path, const char *recording, struct machine *machine,
                struct failure *failure);
