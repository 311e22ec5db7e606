/* Writes a pack: a recording, and the files that its code and symbols are loaded from. */
#pragma once

#include "synth/library/handle.h"

/*
 * The handle was opened with `rereads`, and its machine has seen every record. The path "-" is
 * standard output.
 */
bool pack_write(const struct pttool *pt, const char *path, struct failure *failure);
