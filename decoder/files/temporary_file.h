/* Files without a name, which go away when they are closed or the process ends, even by a kill. */
#pragma once

#include "decoder/base/failure.h"

#include <stdio.h>
#include <sys/types.h>

/* In the host's temporary folder. Both are open for reading and writing. */
FILE *temporary_file(struct failure *failure);
/* Sets errno if it fails. */
FILE *temporary_file_in(const char *folder, mode_t mode);
const char *temporary_folder(void);
/* A path that opens the file anew, for as long as the descriptor is open. The caller frees it. */
char *descriptor_path(int descriptor);
