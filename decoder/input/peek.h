/* Recognises the format of an input by its first bytes, without consuming them. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/failure.h"

/* The name of "-" in messages. */
#define STANDARD_INPUT "standard input"

/* Copies up to `size` of the first bytes, and leaves those of a pipe for its reader. */
struct bytes peek_beginning(int descriptor, uint8_t *buffer, size_t size);

/* Fails unless these bytes begin a perf.data that pttool reads. The message says what they are. */
bool check_recording_magic(struct bytes beginning, const char *name, struct failure *failure);
