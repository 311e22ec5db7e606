/* Telling what an input is before anything has read it. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/failure.h"

/* Copies up to `size` of the first bytes, and leaves those of a pipe for its reader. */
struct bytes peek_beginning(int descriptor, uint8_t *buffer, size_t size);

/* Fails unless these first bytes are those of a perf.data that pttool reads, and says what they
 * are. */
bool check_recording_magic(struct bytes beginning, const char *name, struct failure *failure);
